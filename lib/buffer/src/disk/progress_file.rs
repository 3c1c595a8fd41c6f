//! Keeps the `progress` file up to date.
//!
//! Failing to do so stops nothing: it costs repeats after a restart, whereas refusing to free
//! segments on a full disk would keep it full for good.

use std::{
    fs::File,
    io,
    os::unix::fs::FileExt,
    path::PathBuf,
    time::{Duration, Instant},
};

use super::{
    Directory,
    directory::{is_at, open_private},
};
use crate::format::Progress;

/// Bounds what a power cut repeats. A crash of the process alone loses no write.
const SYNC_DELAY: Duration = Duration::from_secs(1);

pub(super) struct ProgressFile {
    path: PathBuf,
    file: File,
    written: Option<Progress>,
    sync_due: Option<Instant>,
    failing: bool,
}

impl ProgressFile {
    pub fn open(directory: &Directory, progress: Progress) -> io::Result<Self> {
        let path = directory.path().join(Progress::FILE_NAME);
        let mut this = Self {
            file: open_private(&path)?,
            path,
            written: None,
            sync_due: None,
            failing: false,
        };
        this.write(progress);
        this.sync();
        directory.sync()?;
        Ok(this)
    }

    /// Writes the file anew if somebody has deleted, replaced or cut it.
    pub fn restore(&mut self, directory: &Directory, progress: Progress) -> io::Result<()> {
        if !is_at(&self.file, &self.path)? {
            *self = Self::open(directory, progress)?;
        } else if self.file.metadata()?.len() < Progress::LEN as u64 {
            self.written = None;
        }
        self.write(progress);
        Ok(())
    }

    pub fn write(&mut self, progress: Progress) {
        if self.written != Some(progress) {
            let result = self.file.write_all_at(&progress.encode(), 0);
            if self.check(result) {
                self.written = Some(progress);
                self.sync_due.get_or_insert_with(|| Instant::now() + SYNC_DELAY);
            }
        }
        if self.until_sync().is_zero() {
            self.sync();
        }
    }

    /// How long until `write` must be called again, for its sync.
    pub fn until_sync(&self) -> Duration {
        self.sync_due.map_or(Duration::MAX, |due| due.saturating_duration_since(Instant::now()))
    }

    pub fn sync(&mut self) {
        if self.sync_due.take().is_some() {
            self.failing = !self.check(self.file.sync_data());
        }
    }

    fn check(&mut self, result: io::Result<()>) -> bool {
        let Err(error) = result else { return true };
        if !self.failing {
            tracing::warn!(path = %self.path.display(), %error, "Cannot save the disk buffer's progress; records may repeat after a restart.");
        }
        self.failing = true;
        self.written = None;
        false
    }
}
