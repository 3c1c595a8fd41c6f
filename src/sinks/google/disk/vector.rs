//! Notices events that Vector left in its own disk buffer, which we cannot read.

use std::{
    fs,
    path::{Path, PathBuf},
};

use snafu::{Snafu, ensure};

/// Where Vector's buffers are within `data_dir`.
pub(super) const BUFFERS: &str = "buffer/v2";

#[derive(Debug, Snafu)]
#[snafu(display(
    "Vector's disk buffer {} still holds events, and vector-gcp cannot read it. Run Vector until its \
     `buffer_size_events` is 0, or move that directory away to give them up",
    path.display()
))]
pub(super) struct UndrainedError {
    path: PathBuf,
}

pub(super) fn refuse_undrained(data_dir: &Path, id: &str) -> Result<(), UndrainedError> {
    let path = data_dir.join(BUFFERS).join(id);
    ensure!(!holds_events(&path), UndrainedSnafu { path });
    Ok(())
}

pub(super) fn holds_events(path: &Path) -> bool {
    let is_data = |file: fs::DirEntry| {
        file.path().extension().is_some_and(|extension| extension == "dat")
            && file.metadata().is_ok_and(|file| file.len() > 0)
    };
    let has_data = fs::read_dir(path).into_iter().flatten().flatten().any(is_data);
    // The ledger has three 64-bit words: the next record to write, file numbers, the last one read.
    let is_drained =
        fs::read(path.join("buffer.db")).is_ok_and(|ledger| match ledger.as_chunks() {
            ([next, _, last], []) => {
                u64::from_le_bytes(*next).saturating_sub(1) <= u64::from_le_bytes(*last)
            }
            _ => false,
        });
    has_data && !is_drained
}
