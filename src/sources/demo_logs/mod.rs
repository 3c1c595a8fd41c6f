//! The `demo_logs` source.

mod config;
mod lines;

use std::{sync::Arc, time::Duration};

use config::{DemoLogsConfig, Format};
use futures::StreamExt;
use vector_gcp_codec::decode::{Decoder, FrameLimit, Frames};
use vector_gcp_component::{
    BoxError, ComponentType, Context, Globals, Options, Output, Role, Source, SourceOptions, Task,
};
use vector_gcp_config::Diagnostic;
use vector_gcp_event::{OptionalPath, Sender, SourceFields};
use vector_gcp_source::{DecodeStage, Read, Relay};

pub const TYPE: ComponentType = ComponentType {
    name: "demo_logs",
    summary: "Makes up log lines, for trying a pipeline out.",
    example: "format = \"json\"",
    schemas: |generator| vec![generator.subschema_for::<DemoLogsConfig>()],
    load,
};

/// With no interval, lines are made this many at a time.
const BURST: u64 = 500;

#[derive(Clone)]
struct DemoLogs {
    config: Arc<DemoLogsConfig>,
    globals: Arc<Globals>,
    interval: Duration,
}

fn load(options: &mut Options<'_>) -> Result<Role, Diagnostic> {
    SourceOptions::check(options)?;
    let config: DemoLogsConfig = options.finish()?;
    if config.lines.is_empty() == (config.format == Format::Shuffle) {
        return Err(
            options.error("format", "`format = \"shuffle\"` and a list of `lines` go together")
        );
    }
    let interval = options.at("interval", Duration::try_from_secs_f64(config.interval))?;
    Ok(Role::Source(Box::new(DemoLogs {
        config: Arc::new(config),
        globals: Arc::clone(options.globals),
        interval,
    })))
}

impl Source for DemoLogs {
    fn start(&self, context: Context, output: Output) -> Result<Task, BoxError> {
        let Self { config, globals, interval } = self.clone();
        let relay = Relay::new(&context, output, Sender::Stops);
        let decoder = Decoder::new(&config.decoding, &globals.log_schema);
        let stage = DecodeStage::new(&context, "none", decoder, (FrameLimit::Default, ""));
        let count = config.count.unwrap_or(u64::MAX);
        let step = if interval.is_zero() { BURST } else { 1 };
        let firsts = futures::stream::iter((0..count).step_by(step as usize));
        let paced = firsts.then(move |first| async move {
            if first > 0 && !interval.is_zero() {
                tokio::time::sleep(interval).await;
            }
            first
        });
        let chunks = paced.take_until(context.shutdown.begun()).map(move |first| {
            let mut fields = SourceFields::standard(&globals.log_schema, TYPE.name);
            fields.add(&OptionalPath::field("service"), "vector");
            fields.add(&globals.log_schema.host_key, "localhost");
            let numbers = first..count.min(first + step);
            let mut frames = Frames::from_iter(numbers.map(|number| lines::make(&config, number)));
            frames.frames.iter_mut().for_each(|frame| frame.number += first);
            Ok(stage.chunk(Read { frames, fields, ..Read::default() }))
        });
        Ok(relay.run(chunks))
    }

    fn is_finite(&self) -> bool {
        self.config.count.is_some()
    }

    fn can_repeat(&self) -> bool {
        false
    }
}
