//! The options that all components of a kind have.

use std::{num::NonZeroUsize, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_config::Diagnostic;
use vector_gcp_sink::Seconds;

use super::Options;

const MIN_DISK_BYTES: usize = 1 << 20;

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
    Plain(bool),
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
    log_namespace: Option<bool>,
}

impl SourceOptions {
    pub fn ignore_acknowledgements(options: &mut Options<'_>) {
        options.ignore("acknowledgements", "set it on the sinks, where it is on by default");
    }

    pub fn check(options: &mut Options<'_>) -> Result<(), Diagnostic> {
        Self::ignore_acknowledgements(options);
        match options.extract::<Self>()?.log_namespace {
            Some(true) => Err(options
                .error("log_namespace", "`log_namespace` is not supported")
                .with_help("remove it: source fields such as `host` are then fields of the event")),
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SinkOptions {
    /// Whether sources wait for this sink to settle their events. By default the global setting.
    pub acknowledgements: Switch,
    /// Whether the destination is checked at start.
    #[schemars(extend("default" = true))]
    healthcheck: Healthcheck,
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
    /// The most events in a memory buffer. By default it holds a few batches.
    pub max_events: Option<NonZeroUsize>,
    /// The most bytes. A disk buffer needs it, at 1 MiB or more.
    pub max_size: Option<NonZeroUsize>,
    /// `block` slows the sources down; `drop_newest` acknowledges and drops what does not fit.
    #[schemars(extend("default" = "block"))]
    pub when_full: WhenFull,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BufferKind {
    #[default]
    Memory,
    Disk,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WhenFull {
    #[default]
    Block,
    DropNewest,
}

impl SinkOptions {
    pub(super) fn load(options: &mut Options<'_>) -> Result<Self, Diagnostic> {
        options.ignore("healthcheck.uri", "the check asks the sink's own endpoint");
        let mut sink: Self = options.extract()?;
        sink.acknowledgements = Switch::Table {
            enabled: sink.acknowledgements.get().or(options.globals.acknowledgements.get()),
        };
        let BufferConfig { kind, max_events, max_size, .. } = sink.buffer;
        if max_events.is_some() && (max_size.is_some() || kind == BufferKind::Disk) {
            return Err(options.error(
                "buffer.max_events",
                "`max_events` is for a memory buffer without `max_size`: remove it",
            ));
        }
        if kind == BufferKind::Disk && max_size.is_none_or(|size| size.get() < MIN_DISK_BYTES) {
            return Err(options.error(
                "buffer.max_size",
                format!("a disk buffer needs a `max_size` of at least {MIN_DISK_BYTES} bytes"),
            ));
        }
        Ok(sink)
    }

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
