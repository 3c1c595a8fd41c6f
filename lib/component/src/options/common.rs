//! The options that all components of a kind have.

use std::{num::NonZeroUsize, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_sink::Seconds;

/// The option that transforms and sinks have.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct Inputs {
    /// The outputs that feed it: `id`, `id.output`, or a glob over them.
    pub inputs: Vec<String>,
}

/// `true`, `false`, or a table with `enabled`.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected `true`, `false` or a table with `enabled`"
)]
#[schemars(inline)]
pub enum Switch {
    /// `true` or `false`.
    Plain(bool),
    /// A table.
    Table {
        /// The same, as Vector also spells it.
        enabled: Option<bool>,
    },
}

impl Default for Switch {
    fn default() -> Self {
        Self::Table { enabled: None }
    }
}

impl Switch {
    /// Its value, if it was set.
    pub fn get(self) -> Option<bool> {
        match self {
            Self::Plain(enabled) => Some(enabled),
            Self::Table { enabled } => enabled,
        }
    }
}

/// Options of Vector's sources that change nothing here, as long as they are off.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SourceOptions {
    /// Only `false` is supported.
    #[schemars(extend("default" = false))]
    pub(super) log_namespace: Option<bool>,
}

/// The options that every sink has.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SinkOptions {
    /// Whether sources wait for this sink to settle their events. By default the global setting.
    pub acknowledgements: Switch,
    /// Whether the destination is checked at start.
    #[schemars(extend("default" = true))]
    healthcheck: Healthcheck,
    /// What holds events while the sink is full.
    pub buffer: BufferConfig,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected `true`, `false` or a table with `enabled` and `timeout`"
)]
#[schemars(inline)]
enum Healthcheck {
    Plain(bool),
    Table {
        /// The same, for use beside `timeout`.
        #[schemars(extend("default" = true))]
        enabled: Option<bool>,
        /// How many seconds the check may take.
        #[schemars(extend("default" = 10))]
        timeout: Option<Seconds>,
    },
}

impl Default for Healthcheck {
    fn default() -> Self {
        Self::Plain(true)
    }
}

/// What holds events while the sink is full.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BufferConfig {
    /// `disk` (the two Google sinks only) acknowledges an event once it is synced to `data_dir`.
    #[serde(rename = "type")]
    #[schemars(extend("default" = "memory"))]
    pub kind: BufferKind,
    /// The most events in a memory buffer. By default it holds 512 KiB.
    pub max_events: Option<NonZeroUsize>,
    /// The most bytes. A disk buffer needs it, at 1 MiB or more.
    pub max_size: Option<NonZeroUsize>,
    /// `block` slows the sources down; `drop_newest` acknowledges and drops what does not fit.
    #[schemars(extend("default" = "block"))]
    pub when_full: WhenFull,
}

/// Where a buffer is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BufferKind {
    /// In memory.
    #[default]
    Memory,
    /// In `data_dir`.
    Disk,
}

/// What a full buffer does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WhenFull {
    /// It slows the sources down.
    #[default]
    Block,
    /// It acknowledges and drops what does not fit.
    DropNewest,
}

impl SinkOptions {
    /// Whether sources wait for it.
    pub fn acknowledges(&self) -> bool {
        self.acknowledgements.get().unwrap_or(true)
    }

    /// How long its health check may take, if it has one.
    pub fn healthcheck_timeout(&self) -> Option<Duration> {
        let (enabled, timeout) = match self.healthcheck {
            Healthcheck::Plain(enabled) => (enabled, None),
            Healthcheck::Table { enabled, timeout } => (enabled.unwrap_or(true), timeout),
        };
        enabled.then(|| timeout.map_or(Duration::from_secs(10), Seconds::get))
    }
}
