//! The names of the fields that sources add and sinks read.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{FieldPath, OptionalPath};

/// The names of the fields that sources add and sinks read.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LogSchema {
    /// Holds a line's text.
    #[schemars(extend("default" = "message"))]
    pub message_key: FieldPath,
    /// Holds the time an event was read; `""` adds none.
    #[schemars(extend("default" = "timestamp"))]
    pub timestamp_key: OptionalPath,
    /// Holds the host's name; `""` adds none.
    #[schemars(extend("default" = "host"))]
    pub host_key: OptionalPath,
    /// Holds the source's type; `""` adds none.
    #[schemars(extend("default" = "source_type"))]
    pub source_type_key: OptionalPath,
    /// Holds the reason that `remap` dropped an event; `""` adds none.
    #[schemars(extend("default" = "metadata"))]
    pub metadata_key: OptionalPath,
}

impl Default for LogSchema {
    fn default() -> Self {
        Self {
            message_key: FieldPath::field("message"),
            timestamp_key: OptionalPath::field("timestamp"),
            host_key: OptionalPath::field("host"),
            source_type_key: OptionalPath::field("source_type"),
            metadata_key: OptionalPath::field("metadata"),
        }
    }
}
