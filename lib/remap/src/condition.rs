//! The conditions of `filter`, `route` and config tests.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_event::{Event, EventKind};
use vrl::{
    compiler::{CompileConfig, Program, SecretTarget, Target, TimeZone, runtime::Runtime},
    path::{OwnedTargetPath, PathPrefix},
    value::Value,
};

use super::compile;

/// A VRL expression, or a table whose `type` is `vrl` (with `source`), `is_log`, `is_metric` or
/// `is_trace`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "expected VRL, or a table whose `type` is `vrl`, `is_log`, `is_metric` or `is_trace`"
)]
pub enum ConditionConfig {
    #[doc(hidden)]
    Source(String),
    #[doc(hidden)]
    Table(ConditionTable),
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub enum ConditionTable {
    Vrl {
        /// For the type `vrl`: an expression that gives true or false.
        source: String,
    },
    IsLog {},
    IsMetric {},
    IsTrace {},
}

/// A test of an event.
pub enum Condition {
    /// It is of this kind.
    Is(EventKind),
    /// With the paths that the program reads.
    Vrl(Box<Program>, Vec<OwnedTargetPath>, TimeZone),
}

impl ConditionConfig {
    /// The condition, or why it does not compile.
    pub fn build(&self, timezone: TimeZone) -> Result<Condition, String> {
        let source = match self {
            Self::Source(source) | Self::Table(ConditionTable::Vrl { source }) => source,
            Self::Table(ConditionTable::IsLog {}) => return Ok(Condition::Is(EventKind::Log)),
            Self::Table(ConditionTable::IsMetric {}) => {
                return Ok(Condition::Is(EventKind::Metric));
            }
            Self::Table(ConditionTable::IsTrace {}) => return Ok(Condition::Is(EventKind::Trace)),
        };
        let mut config = CompileConfig::default();
        config.set_read_only();
        let (program, _) = compile(source, config)?;
        if !program.final_type_info().result.is_boolean() {
            return Err(
                "a condition must give true or false: compare the value, as in `.ok == true`"
                    .into(),
            );
        }
        let mut reads = program.info().target_queries.clone();
        // `unnest` copies the whole event, though it reports only its argument.
        reads.extend(source.contains("unnest").then(OwnedTargetPath::event_root));
        Ok(Condition::Vrl(Box::new(program), reads, timezone))
    }
}

impl Condition {
    /// Whether the event meets it, or VRL's error.
    pub fn check(&self, event: &Event) -> Result<bool, String> {
        match self {
            Self::Is(kind) => Ok(event.kind() == *kind),
            Self::Vrl(program, reads, timezone) => {
                let mut target =
                    ReadOnly { value: event.value_for(reads), metadata: event.metadata() };
                let result = Runtime::default().resolve(&mut target, program, timezone);
                result
                    .map(|value| value.as_boolean() == Some(true))
                    .map_err(|error| error.to_string())
            }
        }
    }

    /// Whether the event meets it. An error is logged, and means that it does not.
    pub fn holds(&self, event: &Event) -> bool {
        self.check(event)
            .inspect_err(|error| {
                tracing::error!("a condition failed, and counts as false: {error}")
            })
            .unwrap_or(false)
    }
}

/// Lends an event to a program that was compiled not to change it.
#[derive(Debug)]
struct ReadOnly<'a> {
    value: Cow<'a, Value>,
    metadata: Cow<'a, Value>,
}

const READ_ONLY: &str = "a condition cannot change the event";

impl Target for ReadOnly<'_> {
    fn target_get(&self, path: &OwnedTargetPath) -> Result<Option<&Value>, String> {
        Ok(if path.prefix == PathPrefix::Event { &self.value } else { &self.metadata }
            .get(&path.path))
    }

    fn target_insert(&mut self, _: &OwnedTargetPath, _: Value) -> Result<(), String> {
        Err(READ_ONLY.into())
    }

    fn target_get_mut(&mut self, _: &OwnedTargetPath) -> Result<Option<&mut Value>, String> {
        Err(READ_ONLY.into())
    }

    fn target_remove(&mut self, _: &OwnedTargetPath, _: bool) -> Result<Option<Value>, String> {
        Err(READ_ONLY.into())
    }
}

/// No function in VRL's standard library uses secrets.
impl SecretTarget for ReadOnly<'_> {
    fn get_secret(&self, _: &str) -> Option<&str> {
        None
    }

    fn insert_secret(&mut self, _: &str, _: &str) {}
    fn remove_secret(&mut self, _: &str) {}
}
