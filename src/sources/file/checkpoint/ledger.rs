//! What has been read of each file, and which parts of that are not settled yet.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::sync::Notify;

use super::Checkpoint;
use crate::sources::file::mark::Mark;

#[derive(Default)]
pub struct Ledger {
    entries: Mutex<BTreeMap<u64, Entry>>,
    pub(super) changed: Notify,
}

#[derive(Default)]
struct Entry {
    read: Checkpoint,
    /// The beginnings of the unsettled parts, by their offsets. Nothing is kept of a settled one,
    /// so a part that is stuck does not make this grow.
    unsettled: BTreeMap<(u64, u64), Mark>,
    failure: Option<Failure>,
}

/// A line that failed, in the part `from..to`.
#[derive(Clone, Copy, Debug)]
pub struct Failure {
    pub from: Mark,
    pub to: Mark,
    pub offset: u64,
    pub line: u64,
}

/// One file's entry.
#[derive(Clone)]
pub struct Account {
    ledger: Arc<Ledger>,
    id: u64,
}

impl Ledger {
    /// Files are saved in the order of their `id`.
    pub fn open(self: &Arc<Self>, id: u64, read: Checkpoint) -> Account {
        self.entries().insert(id, Entry { read, ..Entry::default() });
        self.changed.notify_one();
        Account { ledger: Arc::clone(self), id }
    }

    /// For each file, the mark before which everything is settled.
    pub(super) fn checkpoints(&self) -> Vec<Checkpoint> {
        let checkpoint = |entry: &Entry| match entry.unsettled.values().next() {
            Some(&mark) => Checkpoint { mark, finished_size: None, ..entry.read.clone() },
            None => entry.read.clone(),
        };
        self.entries().values().map(checkpoint).collect()
    }

    fn entries(&self) -> MutexGuard<'_, BTreeMap<u64, Entry>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Account {
    /// Notes how far the file has been read. Every part before that must have been [`sent`].
    ///
    /// [`sent`]: Self::sent
    pub fn record(&self, read: &Checkpoint) {
        self.change(|entry| entry.read.clone_from(read));
    }

    pub fn sent(&self, from: Mark, to: Mark) {
        self.change(|entry| _ = entry.unsettled.insert((from.offset, to.offset), from));
    }

    pub fn settled(&self, from: Mark, to: Mark) {
        self.change(|entry| _ = entry.unsettled.remove(&(from.offset, to.offset)));
    }

    pub fn failed(&self, failure: Failure) {
        self.change(|entry| {
            entry.failure =
                entry.failure.filter(|first| first.offset < failure.offset).or(Some(failure));
        });
    }

    pub fn first_failure(&self) -> Option<Failure> {
        self.ledger.entries().get(&self.id)?.failure
    }

    pub fn is_settled(&self) -> bool {
        self.ledger.entries().get(&self.id).is_none_or(|entry| entry.unsettled.is_empty())
    }

    /// Gives a file of which nothing has been sent another place in the order.
    pub fn move_to(&mut self, id: u64) {
        let mut entries = self.ledger.entries();
        let entry = entries.remove(&self.id).unwrap_or_default();
        entries.insert(id, entry);
        self.id = id;
        self.ledger.changed.notify_one();
    }

    pub fn forget(&self) {
        self.ledger.entries().remove(&self.id);
        self.ledger.changed.notify_one();
    }

    fn change(&self, change: impl FnOnce(&mut Entry)) {
        self.ledger.entries().get_mut(&self.id).map(change);
        self.ledger.changed.notify_one();
    }
}
