//! The buffer's directory: private to the user, and locked while this value lives.

use std::{
    fs::{DirBuilder, File, TryLockError},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use snafu::ResultExt;

use crate::{
    OpenError,
    error::{LockedSnafu, OpenSnafu},
};

/// A buffer that was just dropped unlocks only once its thread has finished.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

type WriteFn = dyn Fn(&File, &[u8]) -> io::Result<usize> + Send;

pub(crate) struct Directory {
    path: PathBuf,
    /// Writes to a segment. Tests put a disk that fills or fails in its place.
    pub(super) write: Box<WriteFn>,
    _lock: File,
}

impl Directory {
    pub fn lock(path: &Path) -> Result<Self, OpenError> {
        create(path).context(OpenSnafu { path })?;
        let lock = open_private(&path.join("lock")).context(OpenSnafu { path })?;
        let started = Instant::now();
        loop {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(error)) => return Err(error).context(OpenSnafu { path }),
                Err(_) if started.elapsed() > LOCK_PATIENCE => return LockedSnafu { path }.fail(),
                Err(_) => thread::sleep(Duration::from_millis(5)),
            }
        }
        Ok(Self {
            path: path.to_owned(),
            write: Box::new(|mut file, bytes| file.write(bytes)),
            _lock: lock,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes the creation and removal of files durable.
    pub fn sync(&self) -> io::Result<()> {
        File::open(&self.path)?.sync_all()
    }
}

/// Opens a file for writing, creating it if need be.
pub(super) fn open_private(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).mode(0o600).open(path)
}

/// A synced file is lost with a directory that is not, so each new directory's parent is synced.
fn create(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let missing = path.ancestors().take_while(|ancestor| !ancestor.exists()).count();
    DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
    path.ancestors().skip(1).take(missing).try_for_each(|parent| File::open(parent)?.sync_all())
}
