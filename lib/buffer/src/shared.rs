//! The state that the writer, the reader, the leases and the flusher meet in.

use std::{
    collections::VecDeque,
    mem,
    path::{Path, PathBuf},
    sync::{Condvar, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use bytes::Bytes;
use tokio::sync::{Notify, oneshot};

use crate::{
    AppendError,
    format::{Position, Progress, Segment},
    released::Released,
};

/// What a buffer holds, from the oldest unreleased entry to the newest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Bytes, counting each entry's header.
    pub bytes: u64,
    /// Records.
    pub records: u64,
}

impl Usage {
    pub(crate) fn between(start: Position, end: Position) -> Self {
        Self {
            bytes: end.bytes.saturating_sub(start.bytes),
            records: end.records.saturating_sub(start.records),
        }
    }
}

/// An entry on its way to the disk.
pub(crate) struct Pending {
    pub payload: Bytes,
    pub records: u32,
    pub synced: oneshot::Sender<Result<(), AppendError>>,
}

/// The most bytes of entries in the whole buffer, and in one segment.
#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    pub total: u64,
    pub segment: u64,
}

impl Sizes {
    /// Room is freed a segment at a time, so a full buffer has at least 16 of them.
    pub fn of(max_size: u64) -> Self {
        Self { total: max_size, segment: (max_size / 16).min(64 << 20) }
    }
}

pub(crate) struct Shared {
    pub directory: PathBuf,
    pub sizes: Sizes,
    /// The writer and the reader are one task each, so `notify_one` cannot miss them.
    pub wake_writer: Notify,
    pub wake_reader: Notify,
    wake_flusher: Condvar,
    /// Never held during I/O.
    state: Mutex<State>,
}

/// `released.prefix() <= synced <= accepted`.
#[derive(Default)]
pub(crate) struct State {
    pub released: Released,
    pub synced: Position,
    pub accepted: Position,
    /// Oldest first.
    pub segments: VecDeque<Segment>,
    /// Accepted, and not yet taken by the flusher.
    pub queue: Vec<Pending>,
    pub queued_bytes: usize,
    pub disk_full: bool,
    pub failure: Option<AppendError>,
    pub writer_gone: bool,
    pub reader_gone: bool,
    /// Dropped by the flusher once progress is on the disk.
    pub closing: Option<oneshot::Sender<()>>,
    flusher_has_news: bool,
}

impl Shared {
    pub fn new(directory: &Path, sizes: Sizes, progress: Progress, segments: Vec<Segment>) -> Self {
        Self {
            directory: directory.to_owned(),
            sizes,
            wake_writer: Notify::new(),
            wake_reader: Notify::new(),
            wake_flusher: Condvar::new(),
            state: Mutex::new(State {
                released: Released::up_to(progress.released),
                synced: progress.synced,
                accepted: progress.synced,
                segments: segments.into(),
                ..State::default()
            }),
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the state, and has everyone who waits look at it again.
    pub fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.lock();
        change(&mut state);
        self.tell_flusher(state);
        self.wake_writer.notify_one();
        self.wake_reader.notify_one();
    }

    /// Ends reading, and waits for the flusher to save progress.
    pub async fn close(&self) {
        let (closing, closed) = oneshot::channel();
        self.update(|state| {
            state.reader_gone = true;
            state.closing = Some(closing);
        });
        closed.await.ok();
    }

    pub fn tell_flusher(&self, mut state: MutexGuard<'_, State>) {
        let told_already = mem::replace(&mut state.flusher_has_news, true);
        drop(state);
        if !told_already {
            self.wake_flusher.notify_one();
        }
    }

    /// Blocks the flusher until there is news, or `timeout` has passed.
    pub fn wait_for_news(&self, timeout: Duration) -> MutexGuard<'_, State> {
        let waited = self
            .wake_flusher
            .wait_timeout_while(self.lock(), timeout, |state| !state.flusher_has_news);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        state.flusher_has_news = false;
        state
    }
}

impl State {
    pub fn usage(&self) -> Usage {
        Usage::between(self.released.prefix(), self.accepted)
    }

    pub fn progress(&self) -> Progress {
        Progress { released: self.released.prefix(), synced: self.synced }
    }

    /// The segment that should hold the entry at `position`, and where that stretch ends.
    pub fn segment_at(&self, position: Position) -> (Option<Segment>, Position) {
        let next = self.segments.partition_point(|segment| segment.start <= position);
        let end = self.segments.get(next).map_or(self.synced, |segment| segment.start);
        (next.checked_sub(1).map(|index| self.segments[index]), end)
    }
}
