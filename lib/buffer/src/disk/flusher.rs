//! The thread that makes every change to the files, one at a time.

use std::{
    fs,
    io::{self, ErrorKind},
    mem,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use snafu::ResultExt;

use super::{Directory, SHORTAGE_RETRY, open_segment::OpenSegment, progress_file::ProgressFile};
use crate::{
    AppendError, OpenError,
    error::{OpenSnafu, is_shortage},
    format::{Segment, stored_len},
    shared::{Pending, Shared},
};

const WARNING_INTERVAL: Duration = Duration::from_secs(60);

pub(crate) struct Flusher {
    shared: Arc<Shared>,
    directory: Directory,
    progress: ProgressFile,
    /// One for the whole run, so that trying a segment again can never leave two with one start.
    marker: u64,
    /// Each run starts a segment of its own, so recovered files are never written to again.
    open: Option<OpenSegment>,
    /// Taken from the queue, and kept until synced in case the disk turns out to be full.
    pending: Vec<Pending>,
    /// Halved when the disk is full, so that the entries that do fit are not held up.
    max_group_len: usize,
    warned_at: Option<Instant>,
}

impl Flusher {
    pub fn spawn(directory: Directory, shared: Arc<Shared>) -> Result<(), OpenError> {
        let span = tracing::Span::current();
        let path = &shared.directory;
        let progress = shared.lock().progress();
        let flusher = Self {
            progress: ProgressFile::open(&directory, progress).context(OpenSnafu { path })?,
            shared: Arc::clone(&shared),
            directory,
            marker: Segment::random_marker(),
            open: None,
            pending: Vec::new(),
            max_group_len: usize::MAX,
            warned_at: None,
        };
        thread::Builder::new()
            .name("disk-buffer".into())
            .spawn(move || span.in_scope(|| flusher.run()))
            .context(OpenSnafu { path })?;
        Ok(())
    }

    fn run(mut self) {
        let shared = Arc::clone(&self.shared);
        loop {
            let retry = if self.pending.is_empty() { Duration::MAX } else { SHORTAGE_RETRY };
            let mut state = shared.wait_for_news(retry.min(self.progress.until_sync()));
            if self.pending.is_empty() {
                self.pending = mem::take(&mut state.queue);
                state.queued_bytes = 0;
                shared.wake_writer.notify_one();
            }
            let abandoned = state.writer_gone && state.reader_gone;
            let finished = abandoned && state.queue.is_empty() && self.pending.is_empty();
            let closing = state.closing.take_if(|_| finished || !abandoned);
            drop(state);

            if finished {
                self.open = None;
            }
            self.free_released();
            if finished || closing.is_some() {
                // Failing costs only repeats, and the next start reports it.
                self.restore_files().ok();
                self.progress.sync();
            }
            if finished {
                // Whoever waits for the close may open the directory again at once.
                drop(self);
                return drop(closing);
            }
            drop(closing);
            // Each group that ends is news in itself, so the queue is looked at again.
            while !self.pending.is_empty() && self.write_group() {}
        }
    }

    /// Returns false if the next entry must wait.
    fn write_group(&mut self) -> bool {
        let group_len = self.plan_group();
        self.free_released();
        let was_open = self.open.is_some();
        match self.append(group_len) {
            Ok(open) => self.commit(open, group_len),
            Err(error) if error.kind() == ErrorKind::NotFound && was_open => {
                tracing::warn!(path = %self.shared.directory.display(), "The disk buffer's open segment was deleted or changed; starting another.");
            }
            Err(error) if error.kind() == ErrorKind::NotFound || is_shortage(&error) => {
                self.max_group_len = (group_len / 2).max(1);
                return self.free_released() || group_len > 1 || self.stall(&error);
            }
            Err(error) => self.fail(AppendError::Write {
                path: self.shared.directory.clone(),
                source: error.into(),
            }),
        }
        true
    }

    fn append(&mut self, group_len: usize) -> io::Result<OpenSegment> {
        let open = self.open.take();
        self.restore_files()?;
        let next = Segment { start: self.shared.lock().synced, marker: self.marker };
        let open = open.map_or_else(|| OpenSegment::create(&self.directory, next), Ok)?;
        open.append(&self.directory, &self.pending[..group_len])
    }

    /// Puts back the directory and the progress file if somebody has deleted or replaced them. What
    /// that cost in entries, the reader finds and reports.
    fn restore_files(&mut self) -> io::Result<()> {
        if !self.directory.is_locked()? {
            let own = Vec::from(self.shared.lock().segments.clone());
            self.directory.lock_again(&own)?;
            tracing::warn!(path = %self.shared.directory.display(), "The disk buffer's directory was deleted or changed; it has been made again.");
        }
        let progress = self.shared.lock().progress();
        self.progress.restore(&self.directory, progress)
    }

    /// How many entries go into the open segment next. It is closed if none would fit.
    fn plan_group(&mut self) -> usize {
        let capacity = self.shared.sizes.segment;
        let fitting = |mut len: u64| {
            let entries = self.pending.iter().take(self.max_group_len);
            entries
                .take_while(|entry| {
                    len += stored_len(entry.payload.len());
                    len <= capacity
                })
                .count()
        };
        match self.open.as_ref().map_or(0, |open| fitting(open.len())) {
            0 => {
                self.open = None;
                fitting(0).max(1)
            }
            group_len => group_len,
        }
    }

    fn commit(&mut self, open: OpenSegment, group_len: usize) {
        self.shared.update(|state| {
            if state.segments.back() != Some(&open.segment) {
                state.segments.push_back(open.segment);
            }
            state.synced = open.end;
            state.disk_full = false;
        });
        self.open = Some(open);
        self.max_group_len = self.max_group_len.saturating_mul(2);
        // Written before anyone is told, so that losing these entries is never taken for a torn write.
        let progress = self.shared.lock().progress();
        self.progress.write(progress);
        for entry in self.pending.drain(..group_len) {
            entry.synced.send(Ok(())).ok();
        }
    }

    /// Gives up waiting if no reader is left to free anything. Returns whether it did.
    fn stall(&mut self, error: &io::Error) -> bool {
        if self.warned_at.is_none_or(|at| at.elapsed() > WARNING_INTERVAL) {
            self.warned_at = Some(Instant::now());
            tracing::warn!(path = %self.shared.directory.display(), %error, "The disk buffer is waiting until it can write; free some disk space or file descriptors.");
        }
        let mut state = self.shared.lock();
        state.disk_full = true;
        let reader_gone = state.reader_gone;
        drop(state);
        if reader_gone {
            self.fail(AppendError::Closed);
        }
        reader_gone
    }

    /// Fails every unsynced entry and all later ones, so that none is stored out of order.
    fn fail(&mut self, error: AppendError) {
        self.shared.update(|state| {
            state.failure = Some(error.clone());
            state.accepted = state.synced;
            self.pending.append(&mut state.queue);
        });
        for entry in self.pending.drain(..) {
            entry.synced.send(Err(error.clone())).ok();
        }
    }

    /// Saves progress and deletes the segments behind it. Returns whether there were any.
    fn free_released(&mut self) -> bool {
        let open = self.open.as_ref().map(|open| open.segment);
        let state = self.shared.lock();
        let progress = state.progress();
        let segments = state.segments.iter().copied();
        let released: Vec<_> = segments
            .take_while(|segment| {
                Some(*segment) != open && state.segment_at(segment.start).1 <= progress.released
            })
            .collect();
        drop(state);
        self.progress.write(progress);
        if released.is_empty() {
            return false;
        }
        // Otherwise a power cut could make these segments look lost.
        self.progress.sync();
        for path in released.iter().map(|segment| segment.path(self.directory.path())) {
            if let Err(error) = fs::remove_file(&path)
                && error.kind() != ErrorKind::NotFound
            {
                tracing::warn!(path = %path.display(), %error, "Cannot delete a delivered disk buffer segment.");
            }
        }
        self.shared.update(|state| drop(state.segments.drain(..released.len())));
        true
    }
}
