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

use std::{io, time::Duration};

use rustix::io::Errno;

pub(crate) use directory::Directory;
pub(crate) use flusher::Flusher;
pub(crate) use read::{Content, Stretch, read};
pub(crate) use recover::{recover, survey};

/// Nothing tells us when space or descriptors are freed.
const SHORTAGE_RETRY: Duration = Duration::from_millis(250);

/// Whether space or descriptors have run out, which passes.
pub(crate) fn is_shortage(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
        || matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE))
}
