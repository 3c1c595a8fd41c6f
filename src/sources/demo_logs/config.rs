//! The options of the `demo_logs` source.

use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_codec::decode::DecodingConfig;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct DemoLogsConfig {
    /// What the lines look like; `shuffle` picks from `lines`.
    pub format: Format,
    /// The lines that `shuffle` picks from.
    #[serde(default)]
    pub lines: Vec<String>,
    /// Begin each shuffled line with its number, from 0.
    #[serde(default)]
    pub sequence: bool,
    /// Seconds between lines; 0 is as fast as the sinks go.
    #[serde(default = "one_second")]
    pub interval: f64,
    /// How many lines to make before ending; by default there is no end.
    pub count: Option<u64>,
    #[serde(default)]
    pub decoding: DecodingConfig,
}

fn one_second() -> f64 {
    1.0
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Format {
    Shuffle,
    Json,
    ApacheCommon,
    ApacheError,
    #[serde(alias = "rfc5424")]
    Syslog,
    #[serde(alias = "rfc3164")]
    BsdSyslog,
}
