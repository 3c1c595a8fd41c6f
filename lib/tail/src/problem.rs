//! What an operator has to be told.

use std::{io, path::Path, sync::Arc};

use snafu::Snafu;

/// A reason why something in a selected file is not sent. Each is given once.
#[derive(Debug, Snafu)]
pub enum Problem {
    /// It is tried again for as long as it is there.
    #[snafu(display("cannot read {}: {source}", path.display()))]
    Unreadable {
        /// The file, or a directory that may hold one.
        path: Arc<Path>,
        /// Why.
        source: io::Error,
    },
    /// It stays, and is not read again.
    #[snafu(display("cannot delete {} as `remove_after_secs` asks: {source}", path.display()))]
    Unremovable {
        /// The file.
        path: Arc<Path>,
        /// Why.
        source: io::Error,
    },
    /// Bytes that were seen to be written and can no longer be read.
    #[snafu(display("{bytes} bytes of what was {} are lost: {cause}", path.display()))]
    Lost {
        /// The last selected name of the file.
        path: Arc<Path>,
        /// At least this many.
        bytes: u64,
        /// Why, and what would prevent it.
        cause: &'static str,
    },
}
