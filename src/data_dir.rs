//! The directory that holds checkpoints and disk buffers, which one process owns at a time.

use std::{
    fs::{DirBuilder, File, TryLockError},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use snafu::{ResultExt, Snafu};

/// The locks that this process holds, until it exits.
static LOCKS: Mutex<Vec<(PathBuf, File)>> = Mutex::new(Vec::new());

#[derive(Debug, Snafu)]
pub enum DataDirError {
    #[snafu(display("cannot use the data directory {}: {source}. Create it, or set `data_dir`", path.display()))]
    Unusable { path: PathBuf, source: io::Error },
    #[snafu(display(
        "another vector-gcp process is using the data directory {}: stop it, or give each process its own `data_dir`",
        path.display()
    ))]
    InUse { path: PathBuf },
}

/// Makes sure that `data_dir` exists and is writable, without changing it.
pub fn check(data_dir: &Path) -> Result<(), DataDirError> {
    tempfile::tempfile_in(data_dir).map(drop).context(UnusableSnafu { path: data_dir })
}

/// Locks `data_dir` against other processes and returns its private subdirectory `part`.
pub fn claim(data_dir: &Path, part: impl AsRef<Path>) -> Result<PathBuf, DataDirError> {
    let unusable = UnusableSnafu { path: data_dir };
    let real = data_dir.canonicalize().context(unusable)?;
    let mut locks = LOCKS.lock().unwrap_or_else(PoisonError::into_inner);
    if !locks.iter().any(|(locked, _)| *locked == real) {
        let lock = File::open(&real).context(unusable)?;
        match lock.try_lock() {
            Ok(()) => locks.push((real, lock)),
            Err(TryLockError::WouldBlock) => return InUseSnafu { path: data_dir }.fail(),
            Err(TryLockError::Error(error)) => return Err(error).context(unusable),
        }
    }
    let directory = data_dir.join(part);
    DirBuilder::new().recursive(true).mode(0o700).create(&directory).context(unusable)?;
    Ok(directory)
}
