//! The checkpoints on disk. Vector's are read if there are none of ours, and never changed.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
    sync::{Mutex, PoisonError},
    time::{Duration, SystemTime},
};

use snafu::{ResultExt, Snafu};
use tokio_util::sync::CancellationToken;
use vector_gcp_component::BoxError;

use super::{Checkpoint, Ledger, VectorCheckpoints, format::Positions};
use crate::sources::file::content::unix_nanos;

const NAME: &str = "positions.json";
const DRAFT: &str = "positions.new.json";

/// The pause between saves bounds what a crash sends twice. It grows with the cost of a save.
const PAUSE: Duration = Duration::from_millis(200);
const PAUSE_PER_FILE: Duration = Duration::from_micros(500);

/// The directories that this process has saved to. Holding it keeps the last save of an aborted
/// pipeline apart from the first of the next.
static SAVED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

#[derive(Clone)]
pub struct Store {
    directory: PathBuf,
}

/// What earlier runs have left.
pub struct Past {
    /// When the source first ran, in Unix nanoseconds.
    pub since: u64,
    pub checkpoints: Vec<Checkpoint>,
    pub vector: VectorCheckpoints,
}

#[derive(Debug, Snafu)]
pub enum StoreError {
    #[snafu(display(
        "cannot use the checkpoints in {}: {source}. Restore that file; or delete it, or set \
         `ignore_checkpoints`, to start afresh, which may send lines again",
        path.display()
    ))]
    Load { path: PathBuf, source: BoxError },
    #[snafu(display(
        "cannot save checkpoints in {}: {source}. Lines delivered since the last save will be sent again after a restart",
        path.display()
    ))]
    Save { path: PathBuf, source: io::Error },
}

impl Store {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory }
    }

    /// With `ignore`, only what this process saved before a reload counts.
    pub fn load(&self, ignore: bool) -> Result<Past, StoreError> {
        let since = unix_nanos(SystemTime::now());
        let fresh = Past { since, checkpoints: Vec::new(), vector: VectorCheckpoints::default() };
        if ignore && !SAVED.lock().unwrap_or_else(PoisonError::into_inner).contains(&self.directory)
        {
            return Ok(fresh);
        }
        if let Some((ours, _)) = self.read(NAME, Positions::parse)? {
            return Ok(Past { since: ours.since, checkpoints: ours.files, ..fresh });
        }
        // Vector's draft is newer than its checkpoints, if it is whole.
        let vector = match self.read("checkpoints.new.json", VectorCheckpoints::parse) {
            Ok(Some(draft)) => Some(draft),
            _ => self.read("checkpoints.json", VectorCheckpoints::parse)?,
        };
        Ok(match vector {
            Some((vector, written)) => Past { since: unix_nanos(written), vector, ..fresh },
            None => fresh,
        })
    }

    /// Saves the ledger whenever it has changed, and once more when `done`.
    pub async fn keep(
        &self,
        ledger: &Ledger,
        since: u64,
        done: &CancellationToken,
    ) -> Result<(), BoxError> {
        loop {
            done.run_until_cancelled(ledger.changed.notified()).await;
            let is_last = done.is_cancelled();
            let (store, positions) = (self.clone(), Positions::new(since, ledger.checkpoints()));
            let pause = PAUSE + PAUSE_PER_FILE * positions.files.len() as u32;
            let saved = tokio::task::spawn_blocking(move || store.save(&positions)).await?;
            match saved.context(SaveSnafu { path: &self.directory }) {
                saved if is_last => return Ok(saved?),
                Ok(()) => {}
                Err(error) => {
                    tracing::error!("{error}");
                    ledger.changed.notify_one();
                }
            }
            done.run_until_cancelled(tokio::time::sleep(pause)).await;
        }
    }

    fn save(&self, positions: &Positions) -> io::Result<()> {
        let mut saved = SAVED.lock().unwrap_or_else(PoisonError::into_inner);
        let draft = self.directory.join(DRAFT);
        let mut file = File::create(&draft)?;
        file.write_all(&serde_json::to_vec(positions)?)?;
        file.sync_data()?;
        // The directory is not synced: if the rename is lost, older checkpoints are still safe.
        fs::rename(draft, self.directory.join(NAME))?;
        saved.insert(self.directory.clone());
        Ok(())
    }

    /// A file's content and when it was written, if it exists.
    fn read<T, E: Into<BoxError>>(
        &self,
        name: &str,
        parse: fn(&[u8]) -> Result<T, E>,
    ) -> Result<Option<(T, SystemTime)>, StoreError> {
        let path = self.directory.join(name);
        let read = || match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            bytes => {
                Ok(Some((parse(&bytes?).map_err(Into::into)?, fs::metadata(&path)?.modified()?)))
            }
        };
        read().context(LoadSnafu { path: &path })
    }
}
