//! The `internal_metrics` source.

use std::{sync::Arc, time::Duration};

use chrono::Utc;
use futures::{FutureExt, StreamExt};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::MissedTickBehavior;
use vector_gcp_config::Diagnostic;
use vector_gcp_event::{Event, Position, metric::TagValues};
use vector_gcp_sink::Seconds;

use crate::{
    component::{BoxError, ComponentType, EventTypes, Role, Source, SourceContext, Task},
    config::{Options, SourceOptions},
    telemetry::count_event_bytes,
    topology::{Parcel, relay},
};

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
    registry: vector_gcp_telemetry::Registry,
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
    fn start(&self, context: SourceContext) -> Result<Task, BoxError> {
        count_event_bytes();
        let (source, SourceContext { output, shutdown, .. }) = (self.clone(), context);
        Ok(async move {
            let mut ticks = tokio::time::interval(source.period);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            let readings = futures::stream::poll_fn(|context| ticks.poll_tick(context).map(Some))
                .map(|_| Ok(Parcel { events: source.read(), ..Parcel::default() }));
            relay(readings.take_until(shutdown.begun()), output, &shutdown).await
        }
        .boxed())
    }

    fn emits(&self) -> EventTypes {
        EventTypes::Metrics
    }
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
