//! What the program says about itself: a log, and metrics.
//!
//! Components write through the `tracing` and `metrics` facades and need not know this crate. Both
//! ends are given the process's [`Secrets`](vector_gcp_config::Secrets), and show none of them.

mod histogram;
mod logger;
mod registry;

pub use logger::{Author, Feed, Line, LogArgs, Logger, scrub};
pub use registry::Registry;
