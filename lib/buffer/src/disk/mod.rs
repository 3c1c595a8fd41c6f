//! All of the blocking I/O.

mod directory;
mod flusher;
mod open_segment;
mod progress_file;
mod read;
mod recover;
mod scanner;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub(crate) use directory::Directory;
pub(crate) use flusher::Flusher;
pub(crate) use read::{Content, Stretch, read};
pub(crate) use recover::{recover, survey};

/// Nothing tells us when space or descriptors are freed.
const SHORTAGE_RETRY: Duration = Duration::from_millis(250);
