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

pub(crate) use directory::Directory;
pub(crate) use flusher::Flusher;
pub(crate) use read::{Content, Stretch, read};
pub(crate) use recover::recover;
