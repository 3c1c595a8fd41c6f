//! The conditions of `filter`, `route` and config tests.

use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_event::{Event, EventKind};

use crate::{CompileError, Environment, Program, Stop};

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
#[derive(Debug)]
pub struct Condition(Test);

#[derive(Debug)]
enum Test {
    Is(EventKind),
    Vrl(Program),
}

impl ConditionConfig {
    /// Compiles it.
    pub fn build(&self, environment: impl Into<Environment>) -> Result<Condition, CompileError> {
        Ok(Condition(match self {
            Self::Source(source) | Self::Table(ConditionTable::Vrl { source }) => {
                Test::Vrl(Program::compile_test(source, environment.into())?)
            }
            Self::Table(ConditionTable::IsLog {}) => Test::Is(EventKind::Log),
            Self::Table(ConditionTable::IsMetric {}) => Test::Is(EventKind::Metric),
            Self::Table(ConditionTable::IsTrace {}) => Test::Is(EventKind::Trace),
        }))
    }
}

impl Condition {
    /// Whether its result may depend on an enrichment table.
    pub fn reads_tables(&self) -> bool {
        matches!(&self.0, Test::Vrl(program) if program.reads_tables())
    }

    /// Whether the event meets it.
    pub fn check(&self, event: &Event) -> Result<bool, Stop> {
        match &self.0 {
            Test::Is(kind) => Ok(event.kind() == *kind),
            Test::Vrl(program) => program.test(event),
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
