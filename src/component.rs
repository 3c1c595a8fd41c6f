//! What a source, a transform and a sink have to provide.
//!
//! A component is made from its options by [`ComponentType::load`], which checks everything that
//! can be checked without touching the outside world. It can then be started any number of times.

use std::{fmt, path::PathBuf};

use futures::future::BoxFuture;
use schemars::{Schema, SchemaGenerator};
use vector_gcp_config::Diagnostic;
use vector_gcp_event::Event;
pub use vector_gcp_sink::BoxError;
use vector_gcp_sink::{Dataset, Health};

use crate::{
    config::Options,
    sinks::Replayer,
    telemetry::Meter,
    topology::{Input, Output, Shutdown},
};

/// A running component. An error shuts the pipeline down and makes the exit status non-zero.
pub type Task = BoxFuture<'static, Result<(), BoxError>>;

/// The three sections of a config.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Source,
    Transform,
    Sink,
}

/// One value of `type`.
pub struct ComponentType {
    pub name: &'static str,
    /// One sentence for lists and the option reference.
    pub summary: &'static str,
    /// The least TOML that makes a working component, less `type` and `inputs`.
    pub example: &'static str,
    /// The schemas of the structs that `load` reads.
    pub schemas: fn(&mut SchemaGenerator) -> Vec<Schema>,
    pub load: fn(&mut Options<'_>) -> Result<Role, Diagnostic>,
}

/// A component whose options have been checked.
pub enum Role {
    Source(Box<dyn Source>),
    Transform(std::sync::Arc<dyn Transform>),
    Sink(Box<dyn Sink>),
}

/// The events that a source emits or a sink takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventTypes {
    Logs,
    Metrics,
    Any,
}

/// Something that only one component can have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Claim {
    Stdin,
    Listener(std::net::SocketAddr),
}

pub trait Source: Send + Sync {
    /// Takes hold of what it needs, such as a port, and returns the task that reads from it.
    fn start(&self, context: SourceContext) -> Result<Task, BoxError>;

    fn emits(&self) -> EventTypes {
        EventTypes::Logs
    }

    fn claim(&self) -> Option<Claim> {
        None
    }

    /// The directory that must exist for it to keep its state.
    fn data_dir(&self) -> Option<PathBuf> {
        None
    }
}

pub struct SourceContext {
    /// Drop it as soon as intake ends, so that sinks send their partial batches.
    pub output: Output,
    /// When it begins, stop intake, wait for the verdicts on what was sent, and return.
    pub shutdown: Shutdown,
    pub meter: Meter,
}

pub trait Transform: Send + Sync {
    /// The names of its outputs; `None` is the one that its id alone names.
    fn ports(&self) -> Vec<Option<String>> {
        vec![None]
    }

    /// The files that it was made from, besides the config.
    fn files(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Distributes `events` over `outputs`, which has a list for each port, keeping their order.
    fn apply(&self, events: Vec<Event>, outputs: &mut [Vec<Event>], meter: &Meter);
}

pub trait Sink: Send + Sync {
    /// Finds its credentials, and changes nothing: an older pipeline may still be running.
    fn open(&self, context: SinkContext) -> BoxFuture<'_, Result<OpenSink, BoxError>>;

    fn accepts(&self) -> EventTypes {
        EventTypes::Any
    }

    fn claim(&self) -> Option<Claim> {
        None
    }

    /// The directory that must exist for it to keep its state.
    fn data_dir(&self) -> Option<PathBuf> {
        None
    }

    /// Whether it has the output `dead_letter`.
    fn has_dead_letters(&self) -> bool {
        false
    }

    /// What it writes to, if that is known in advance.
    fn lineage(&self) -> Option<Dataset> {
        None
    }

    /// What sends its dead letters again, if it is a sink that can have any.
    fn open_replay(&self) -> Option<BoxFuture<'_, Result<Replayer, BoxError>>> {
        None
    }
}

pub struct SinkContext {
    pub dead_letters: Output,
    /// A sink ends when its input does; this is for work that need not be finished first.
    pub shutdown: Shutdown,
    pub meter: Meter,
}

type Start = Box<dyn FnOnce(Input) -> Result<Task, BoxError> + Send>;

pub struct OpenSink {
    pub health: Option<BoxFuture<'static, Health>>,
    /// Takes hold of what it needs, such as a port, and returns the task that reads the input.
    pub start: Start,
}

impl OpenSink {
    /// A sink that has nothing to open or check.
    pub fn ready(
        start: impl FnOnce(Input) -> Result<Task, BoxError> + Send + 'static,
    ) -> BoxFuture<'static, Result<Self, BoxError>> {
        Box::pin(std::future::ready(Ok(Self { health: None, start: Box::new(start) })))
    }
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Source, Self::Transform, Self::Sink];

    pub fn name(self) -> &'static str {
        self.section().trim_end_matches('s')
    }

    pub fn heading(self) -> String {
        self.section()[..1].to_uppercase() + &self.section()[1..]
    }

    pub fn section(self) -> &'static str {
        match self {
            Self::Source => "sources",
            Self::Transform => "transforms",
            Self::Sink => "sinks",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
