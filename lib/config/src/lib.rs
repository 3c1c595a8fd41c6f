//! Loads Vector-style configuration files and reports mistakes by line.
//!
//! A [`Loader`] turns TOML, YAML and JSON files into one tree of [`Node`]s, each of which knows
//! where it was written. The crate knows no component types: the caller walks the tree and parses
//! its parts with serde, and any failure is a [`Diagnostic`] that shows the line at fault.
//!
//! ```
//! use vector_gcp_config::{Format, Node};
//!
//! #[derive(Debug, serde::Deserialize)]
//! struct Sink {
//!     topic: String,
//! }
//!
//! let node = Node::from_text("sink.toml", "topik = 'logs'", Format::Toml)?;
//! let report = node.parse::<Sink>().unwrap_err().to_string();
//! assert!(report.contains("sink.toml:1:1"));
//! assert!(report.contains("did you mean `topic`?"));
//! # Ok::<(), vector_gcp_config::Diagnostics>(())
//! ```
//!
//! Diagnostics quote the text as written, never as interpolated, and mask credentials in it. Values
//! that came from the environment or from a secret backend are removed from every message,
//! including those that the caller words. [`Secrets`] does the same for a running program.

mod de;
mod diagnostic;
mod digest;
mod format;
mod load;
mod mask;
mod node;
mod redactions;
mod render;
mod secrets;
mod sensitive;
mod source;
mod suggest;
mod unexpanded;

pub use de::DeserializeError;
pub use diagnostic::{Diagnostic, Diagnostics};
pub use format::Format;
pub use load::Loader;
pub use node::Node;
pub use secrets::{Payload, RevealError, Secrets};
pub use suggest::closest;
