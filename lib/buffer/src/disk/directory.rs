//! The buffer's directory: private to the user, and locked while this value lives.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use snafu::ResultExt;

use crate::{
    OpenError,
    error::{LockedSnafu, OpenSnafu},
    format::Segment,
};

const LOCK_FILE: &str = "lock";

/// A buffer that was just dropped unlocks only once its thread has finished.
const LOCK_TIMEOUT: Duration = Duration::from_secs(1);

type WriteFn = dyn Fn(&File, &[u8]) -> io::Result<usize> + Send;

pub(crate) struct Directory {
    path: PathBuf,
    /// Writes to a segment. Tests put a disk that fills or fails in its place.
    pub(super) write: Box<WriteFn>,
    lock: File,
}

impl Directory {
    pub fn lock(path: &Path) -> Result<Self, OpenError> {
        create(path).context(OpenSnafu { path })?;
        let lock = open_private(&path.join(LOCK_FILE)).context(OpenSnafu { path })?;
        let started = Instant::now();
        loop {
            match lock.try_lock() {
                Ok(()) => break,
                Err(TryLockError::Error(error)) => return Err(error).context(OpenSnafu { path }),
                Err(_) if started.elapsed() > LOCK_TIMEOUT => return LockedSnafu { path }.fail(),
                Err(_) => thread::sleep(Duration::from_millis(5)),
            }
        }
        Ok(Self {
            path: path.to_owned(),
            write: Box::new(|mut file, bytes| file.write(bytes)),
            lock,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the path still leads to the directory that was locked.
    pub fn is_locked(&self) -> io::Result<bool> {
        is_at(&self.lock, &self.path.join(LOCK_FILE))
    }

    /// Takes the path back after the directory was deleted or replaced. Segments other than `own`
    /// are set aside, since the next start would read them in place of ours.
    pub fn lock_again(&mut self, own: &[Segment]) -> io::Result<()> {
        create(&self.path)?;
        let lock = open_private(&self.path.join(LOCK_FILE))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::Error(error) => error,
            TryLockError::WouldBlock => io::Error::other("another process has taken it over"),
        })?;
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            let segment = entry.file_name().to_str().and_then(Segment::from_file_name);
            if segment.is_some_and(|segment| !own.contains(&segment)) {
                let aside = entry.path().with_added_extension("foreign");
                fs::rename(entry.path(), &aside)?;
                tracing::warn!(path = %aside.display(), "Set aside a segment that this disk buffer did not write.");
            }
        }
        self.lock = lock;
        Ok(())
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

/// Whether `path` still names `file`. Writes to a deleted file succeed, and are lost.
pub(super) fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    let open = file.metadata()?;
    match fs::metadata(path) {
        Ok(named) => Ok((named.dev(), named.ino()) == (open.dev(), open.ino())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error),
    }
}

/// A synced file is lost with a directory that is not, so each new directory's parent is synced.
fn create(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let missing = path.ancestors().take_while(|ancestor| !ancestor.exists()).count();
    DirBuilder::new().recursive(true).mode(0o700).create(&path)?;
    path.ancestors().skip(1).take(missing).try_for_each(|parent| File::open(parent)?.sync_all())
}
