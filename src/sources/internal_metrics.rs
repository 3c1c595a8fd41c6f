//! The `internal_metrics` source.

use std::{sync::Arc, time::Duration};

use chrono::Utc;
use futures::StreamExt;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::MissedTickBehavior;
use vector_gcp_component::{
    BoxError, ComponentType, Context, EventTypes, Options, Output, Role, Source, SourceOptions,
    Task,
};
use vector_gcp_config::Diagnostic;
use vector_gcp_event::{Event, Position, Sender, metric::TagValues};
use vector_gcp_sink::Seconds;
use vector_gcp_source::{Chunk, Fate, Origin, Relay};
use vector_gcp_telemetry::Registry;

pub const TYPE: ComponentType = ComponentType {
    name: "internal_metrics",
    summary: "Emits the program's own metrics, under Vector's names.",
    example: "",
    schemas: |generator| vec![generator.subschema_for::<InternalMetricsConfig>()],
    load,
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct InternalMetricsConfig {
    /// The prefix of every metric's name.
    namespace: String,
    /// Seconds between readings.
    scrape_interval_secs: Seconds,
    tags: Tags,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Tags {
    /// The tag for this machine's name; by default `log_schema.host_key`, and `""` adds none.
    host_key: Option<String>,
    /// The tag for the process id; by default there is none.
    pid_key: Option<String>,
}

impl Default for InternalMetricsConfig {
    fn default() -> Self {
        let scrape_interval_secs = Seconds::from_millis(1000);
        Self { namespace: "vector".into(), scrape_interval_secs, tags: Tags::default() }
    }
}

#[derive(Clone)]
struct InternalMetrics {
    namespace: Option<String>,
    period: Duration,
    registry: Registry,
    tags: Arc<[(String, TagValues)]>,
}

fn load(options: &mut Options<'_>) -> Result<Role, Diagnostic> {
    SourceOptions::check(options)?;
    let InternalMetricsConfig { namespace, scrape_interval_secs, tags } = options.finish()?;
    let globals = options.globals;
    let usual_key = || globals.log_schema.host_key.0.as_ref().map(ToString::to_string);
    let tags = [
        (tags.host_key.or_else(usual_key), globals.invocation.hostname.clone()),
        (tags.pid_key, std::process::id().to_string()),
    ];
    let tags = tags.into_iter().filter_map(|(name, value)| {
        Some((name.filter(|name| !name.is_empty())?, value.as_str().into()))
    });
    Ok(Role::Source(Box::new(InternalMetrics {
        namespace: Some(namespace).filter(|namespace| !namespace.is_empty()),
        period: scrape_interval_secs.get(),
        registry: globals.invocation.registry.clone(),
        tags: tags.collect(),
    })))
}

impl Source for InternalMetrics {
    fn start(&self, context: Context, output: Output) -> Result<Task, BoxError> {
        context.host.sizing.enable();
        let (source, relay) = (self.clone(), Relay::new(&context, output, Sender::Stops));
        let mut ticks = tokio::time::interval(source.period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let ticks = futures::stream::poll_fn(move |context| ticks.poll_tick(context).map(Some));
        let readings = ticks.map(move |_| Ok(Chunk::of(source.read()).read_from(Superseded)));
        Ok(relay.run(readings.take_until(context.shutdown.begun())))
    }

    fn emits(&self) -> EventTypes {
        EventTypes::Metrics
    }
}

/// A reading that was interrupted is made up for by the next.
struct Superseded;

impl Origin for Superseded {
    fn conclude(self: Box<Self>, _: Fate) {}
}

impl InternalMetrics {
    fn read(&self) -> Vec<Event> {
        let now = Utc::now();
        let events = self.registry.snapshot().into_iter().zip(0..).map(|(mut metric, index)| {
            metric.namespace.clone_from(&self.namespace);
            metric.tags.extend(self.tags.iter().cloned());
            metric.timestamp = Some(now);
            Event::metric(metric).at(Position::nth(index))
        });
        events.collect()
    }
}
