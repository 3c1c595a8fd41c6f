//! What a source hands to its successor: open files, positions and unsettled chunks.

use std::{
    path::Path,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use snafu::{ResultExt, Snafu};
use tokio_util::sync::CancellationToken;
use vector_gcp_source::checkpoint::{LoadError, SaveError, Store};
use vector_gcp_tail::{Follower, Past, Positions, Receipt, Time, Verdict};

use super::config::Setup;

/// Shared by the sources that keep their checkpoints in one directory.
pub struct State {
    following: Mutex<Following>,
    /// Apart from the follower, so that no worker waits for a disk.
    verdicts: Mutex<Vec<(Receipt, Verdict)>>,
    pub store: Arc<Store<Positions>>,
    /// How many sources have started with it.
    sources: AtomicU64,
}

pub struct Following {
    pub follower: Follower,
    /// The number of the one source that may read.
    pub reader: u64,
}

#[derive(Debug, Snafu)]
#[snafu(display("{source}; `ignore_checkpoints` does the same"))]
pub struct CheckpointError {
    source: LoadError,
}

impl State {
    pub fn load(directory: &Path, setup: &Setup) -> Result<Self, CheckpointError> {
        let now = Time::now();
        let past = if setup.config.ignore_checkpoints {
            Past::none(now.wall)
        } else {
            Past::load(directory, now.wall).context(CheckpointSnafu)?
        };
        let follower = Follower::new(setup.disk(), setup.settings(0), past, now);
        Ok(Self {
            following: Mutex::new(Following { follower, reader: 0 }),
            verdicts: Mutex::default(),
            store: Arc::new(Store::new(directory)),
            sources: AtomicU64::new(0),
        })
    }

    /// The number of a source that starts now.
    pub fn join(&self) -> u64 {
        self.sources.fetch_add(1, Relaxed) + 1
    }

    pub fn has_successor(&self, source: u64) -> bool {
        self.sources.load(Relaxed) > source
    }

    /// The follower, with every verdict so far.
    pub fn lock(&self) -> MutexGuard<'_, Following> {
        let mut following = self.following.lock().unwrap_or_else(PoisonError::into_inner);
        let verdicts = std::mem::take(&mut *self.verdicts());
        for (receipt, verdict) in verdicts {
            following.follower.settle(receipt, verdict);
        }
        following
    }

    pub fn settle(&self, receipt: Receipt, verdict: Verdict) {
        self.verdicts().push((receipt, verdict));
        self.store.note_change();
    }

    /// Saves the positions as they change, and once more when `done`.
    pub async fn keep(self: &Arc<Self>, done: &CancellationToken) -> Result<(), SaveError> {
        let state = Arc::clone(self);
        self.store.keep(move || state.lock().follower.positions(), done).await
    }

    fn verdicts(&self) -> MutexGuard<'_, Vec<(Receipt, Verdict)>> {
        self.verdicts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
