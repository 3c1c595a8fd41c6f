//! The config as a component reads it: its own section, and what stands around that.

mod checks;
mod common;
mod globals;
mod section;
mod unsupported;

pub use common::{BufferConfig, BufferKind, Inputs, SinkOptions, SourceOptions, Switch, WhenFull};
pub use globals::{Api, Globals, Healthchecks, Invocation, Timezone, WildcardMatching};
pub use section::Options;
