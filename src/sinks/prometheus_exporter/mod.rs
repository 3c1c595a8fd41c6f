//! The `prometheus_exporter` sink.

mod exposition;
mod registry;

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use futures::{FutureExt, future::BoxFuture};
use http::StatusCode;
use registry::Registry;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::Instant;
use vector_gcp_config::Diagnostic;
use vector_gcp_event::{Batch, Event};
use vector_gcp_sink::Seconds;

use crate::{
    component::{BoxError, Claim, ComponentType, EventTypes, OpenSink, Role, Sink, SinkContext},
    config::Options,
    server::{BasicAuth, Handler, ListenerConfig, Refusal, Reply, Request, reply},
    telemetry::{Flow, Meter},
    topology::{Input, Shutdown},
};

pub const TYPE: ComponentType = ComponentType {
    name: "prometheus_exporter",
    summary: "Serves metrics to Prometheus at `GET /metrics`.",
    example: "address = \"127.0.0.1:9598\"",
    schemas: |generator| {
        vec![generator.subschema_for::<ExporterConfig>(), ListenerConfig::schema(generator)]
    },
    load,
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct ExporterConfig {
    /// The IP address and port to listen on.
    address: SocketAddr,
    auth: Option<BasicAuth>,
    /// The prefix of the names of metrics that have no namespace.
    #[serde(alias = "namespace")]
    default_namespace: Option<String>,
    /// A series is forgotten when it has had no new value for this many seconds.
    flush_period_secs: Seconds,
    /// Leave out the time of each value.
    suppress_timestamp: bool,
    /// Show distributions as summaries with `quantiles`, not as histograms with `buckets`.
    distributions_as_summaries: bool,
    /// The upper limits of the buckets that distributions are counted in, ascending.
    buckets: Vec<f64>,
    /// The quantiles, from 0 to 1, that are shown for sketches and summarised distributions.
    quantiles: Vec<f64>,
}

impl Default for ExporterConfig {
    fn default() -> Self {
        Self {
            address: ([0, 0, 0, 0], 9598).into(),
            auth: None,
            default_namespace: None,
            flush_period_secs: Seconds::from_millis(60_000),
            suppress_timestamp: false,
            distributions_as_summaries: false,
            buckets: vec![0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0],
            quantiles: vec![0.5, 0.75, 0.9, 0.95, 0.99],
        }
    }
}

struct Exporter {
    config: Arc<ExporterConfig>,
    listener: ListenerConfig,
}

/// What the sink writes and its listener reads.
#[derive(Clone)]
struct Page {
    config: Arc<ExporterConfig>,
    registry: Arc<Mutex<Registry>>,
    meter: Meter,
}

fn load(options: &mut Options<'_>) -> Result<Role, Diagnostic> {
    BasicAuth::check_options(options)?;
    let (listener, config) = ListenerConfig::load(options, |own: &ExporterConfig| own.address)?;
    if !config.buckets.is_sorted_by(|a, b| a < b) {
        return Err(options.error("buckets", "expected ascending numbers"));
    }
    if !config.quantiles.iter().all(|quantile| (0.0..=1.0).contains(quantile)) {
        return Err(options.error("quantiles", "expected numbers from 0 to 1"));
    }
    Ok(Role::Sink(Box::new(Exporter { config: Arc::new(config), listener })))
}

impl Sink for Exporter {
    fn open(&self, context: SinkContext) -> BoxFuture<'_, Result<OpenSink, BoxError>> {
        let (config, listener) = (Arc::clone(&self.config), self.listener.clone());
        OpenSink::ready(move |input| {
            let listener = listener.bind()?;
            let registry = Arc::new(Mutex::new(Registry::new(Arc::clone(&config))));
            let page = Page { config, registry, meter: context.meter };
            Ok(async move {
                let input_ended = Shutdown::default();
                let collect = page.collect(input).map(|()| input_ended.begin());
                tokio::join!(listener.serve(page.clone(), input_ended.clone()), collect);
                Ok(())
            }
            .boxed())
        })
    }

    fn accepts(&self) -> EventTypes {
        EventTypes::Metrics
    }

    fn claim(&self) -> Option<Claim> {
        self.listener.claim()
    }
}

impl Page {
    async fn collect(&self, mut input: Input) {
        let sent = self.meter.sent(&[]);
        while let Some(Batch { events, ack }) = input.recv().await {
            let metrics: Vec<_> = events.iter().filter_map(Event::as_metric).collect();
            let kept = self.registry().record(&metrics, Instant::now());
            if metrics.len() < events.len() {
                tracing::warn!("dropped logs or traces, since this sink takes only metrics");
            }
            if kept < metrics.len() {
                tracing::error!(
                    "dropped metrics, since there are too many series: remove some tags"
                );
            }
            self.meter.discard(events.len() - metrics.len(), true);
            self.meter.discard(metrics.len() - kept, false);
            sent.add(kept, Flow::measure(&events));
            ack.settle();
        }
    }

    fn registry(&self) -> MutexGuard<'_, Registry> {
        self.registry.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Handler for Page {
    async fn handle(&self, request: &mut Request, _: SocketAddr) -> Result<Reply, Refusal> {
        self.config.auth.iter().try_for_each(|auth| auth.check(request.headers()))?;
        Refusal::unless_get(request, "/metrics")?;
        let text = exposition::render(self.registry().live(Instant::now()), &self.config);
        self.meter.counter("component_sent_bytes_total", &[]).increment(text.len() as u64);
        Ok(reply(StatusCode::OK, "text/plain; version=0.0.4", text))
    }
}
