//! The options of the `prometheus_exporter` sink.

use std::net::SocketAddr;

use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_net::http::BasicAuth;
use vector_gcp_sink::Seconds;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ExporterConfig {
    /// The IP address and port to listen on.
    pub address: SocketAddr,
    pub auth: Option<BasicAuth>,
    /// The prefix of the names of metrics that have no namespace.
    #[serde(alias = "namespace")]
    pub default_namespace: Option<String>,
    /// A series is forgotten when it has had no new value for this many seconds.
    pub flush_period_secs: Seconds,
    /// Leave out the time of each value.
    pub suppress_timestamp: bool,
    /// Show distributions as summaries with `quantiles`, not as histograms with `buckets`.
    pub distributions_as_summaries: bool,
    /// The upper limits of the buckets that distributions are counted in, ascending.
    pub buckets: Vec<f64>,
    /// The quantiles, from 0 to 1, that are shown for sketches and summarised distributions.
    pub quantiles: Vec<f64>,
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
