//! The `demo_logs` source.

mod lines;

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt};
use lines::Format;
use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_codec::decode::{Decoder, DecodingConfig, Frames};
use vector_gcp_config::Diagnostic;
use vector_gcp_event::{OptionalPath, SourceFields};

use crate::{
    component::{BoxError, ComponentType, Role, Source, SourceContext, Task},
    config::{Globals, Options, SourceOptions},
    topology::{Parcel, relay},
};

pub const TYPE: ComponentType = ComponentType {
    name: "demo_logs",
    summary: "Makes up log lines, for trying a pipeline out.",
    example: "format = \"json\"",
    schemas: |generator| vec![generator.subschema_for::<DemoLogsConfig>()],
    load,
};

/// With no interval, lines are made this many at a time.
const BURST: u64 = 500;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DemoLogsConfig {
    /// What the lines look like; `shuffle` picks from `lines`.
    format: Format,
    /// The lines that `shuffle` picks from.
    #[serde(default)]
    lines: Vec<String>,
    /// Begin each shuffled line with its number, from 0.
    #[serde(default)]
    sequence: bool,
    /// Seconds between lines; 0 is as fast as the sinks go.
    #[serde(default = "one_second")]
    interval: f64,
    /// How many lines to make before ending; by default there is no end.
    count: Option<u64>,
    #[serde(default)]
    decoding: DecodingConfig,
}

fn one_second() -> f64 {
    1.0
}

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
    fn start(
        &self,
        SourceContext { output, shutdown, meter }: SourceContext,
    ) -> Result<Task, BoxError> {
        let Self { config, globals, interval } = self.clone();
        Ok(async move {
            let (count, step) =
                (config.count.unwrap_or(u64::MAX), if interval.is_zero() { BURST } else { 1 });
            let decoder = Decoder::new(&config.decoding, &globals.log_schema);
            let make = async |first: u64| {
                if first > 0 && !interval.is_zero() {
                    tokio::time::sleep(interval).await;
                }
                let mut fields = SourceFields::standard(&globals.log_schema, TYPE.name);
                fields.add(&OptionalPath::field("service"), "vector");
                fields.add(&globals.log_schema.host_key, "localhost");
                let lines =
                    (first..count.min(first + step)).map(|number| lines::make(&config, number));
                let decoded = decoder.decode(&Frames::from_iter(lines), &fields);
                for (_, error) in &decoded.errors {
                    tracing::error!("a line is {error}");
                    meter.error("processing", "parser_failed");
                }
                Ok(Parcel { events: decoded.events, ..Parcel::default() })
            };
            let parcels = futures::stream::iter((0..count).step_by(step as usize)).then(&make);
            relay(parcels.take_until(shutdown.begun()), output, &shutdown).await
        }
        .boxed())
    }
}
