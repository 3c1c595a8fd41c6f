//! The directory that holds checkpoints and disk buffers, which one process owns at a time.

use std::{
    fs::{DirBuilder, File, TryLockError},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use snafu::{ResultExt, Snafu};

use crate::Resources;

/// Held until the process exits.
struct Lock {
    _directory: File,
}

/// Why a data directory cannot be used.
#[derive(Debug, Snafu)]
pub enum DataDirError {
    /// It is missing or cannot be written to.
    #[snafu(display("cannot use the data directory {}: {source}. Create it, or set `data_dir`", path.display()))]
    Unusable {
        /// The directory.
        path: PathBuf,
        /// The system's account.
        source: io::Error,
    },
    /// Another process has it.
    #[snafu(display(
        "another vector-gcp process is using the data directory {}: stop it, or give each process its own `data_dir`",
        path.display()
    ))]
    InUse {
        /// The directory.
        path: PathBuf,
    },
}

/// Makes sure that `data_dir` exists and is writable, without changing it.
pub fn check(data_dir: &Path) -> Result<(), DataDirError> {
    tempfile::tempfile_in(data_dir).map(drop).context(UnusableSnafu { path: data_dir })
}

/// Locks `data_dir` against other processes and returns its private subdirectory `part`.
pub fn claim(
    resources: &Resources,
    data_dir: &Path,
    part: impl AsRef<Path>,
) -> Result<PathBuf, DataDirError> {
    let unusable = UnusableSnafu { path: data_dir };
    let real = data_dir.canonicalize().context(unusable)?;
    resources.lasting(&real, || {
        let directory = File::open(&real).context(unusable)?;
        match directory.try_lock() {
            Ok(()) => Ok(Lock { _directory: directory }),
            Err(TryLockError::WouldBlock) => InUseSnafu { path: data_dir }.fail(),
            Err(TryLockError::Error(error)) => Err(error).context(unusable),
        }
    })?;
    let directory = data_dir.join(part);
    DirBuilder::new().recursive(true).mode(0o700).create(&directory).context(unusable)?;
    Ok(directory)
}
