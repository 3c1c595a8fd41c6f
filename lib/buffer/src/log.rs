//! The half that reads, for an owner who keeps an index and settles entries in any order.

use std::{fmt, ops::Range, sync::Arc};

use bytes::Bytes;
use snafu::ResultExt;

use crate::{
    Damage, ReadError,
    disk::{self, Content, Stretch},
    error::ReadSnafu,
    format::{Position, stored_len},
    released::Released,
    shared::Shared,
};

/// What a [`Log`] has at some place.
#[derive(Debug)]
pub enum Found {
    /// An entry, as it was appended.
    Entry {
        /// Where it is.
        offset: u64,
        /// Its payload.
        bytes: Bytes,
    },
    /// Something that could not be read back, to be logged and counted.
    Damage(Damage),
}

/// Reads entries by their offsets. Its reads block.
pub struct Log {
    shared: Arc<Shared>,
    found_at_open: Vec<Damage>,
}

impl Log {
    pub(crate) fn new(shared: Arc<Shared>, found_at_open: Vec<Damage>) -> Self {
        Self { shared, found_at_open }
    }

    /// The room that an entry of this length takes.
    pub fn stored_len(len: usize) -> u64 {
        stored_len(len)
    }

    /// Visits all that is synced and has not been released, oldest first, until `visit` fails.
    pub fn scan<E: From<ReadError>>(
        &self,
        mut visit: impl FnMut(Found) -> Result<(), E>,
    ) -> Result<(), E> {
        self.found_at_open.iter().cloned().map(Found::Damage).try_for_each(&mut visit)?;
        let progress = self.shared.lock().progress();
        let mut position = progress.released;
        while position < progress.synced {
            for Stretch { end, content } in self.stretches(position..progress.synced)? {
                visit(found(position.bytes, content))?;
                position = end;
            }
        }
        Ok(())
    }

    /// The synced entry at `offset`, whose payload has `len` bytes. Damage counts no records.
    pub fn read(&self, offset: u64, len: usize) -> Result<Found, ReadError> {
        let start = Position { bytes: offset, records: u64::MAX };
        let end = Position { bytes: offset + stored_len(len), records: 0 };
        loop {
            if let Some(stretch) = self.stretches(start..end)?.into_iter().next() {
                return Ok(found(offset, stretch.content));
            }
        }
    }

    /// The offset of the next entry, and how many records were ever appended before it.
    pub fn end(&self) -> (u64, u64) {
        let Position { bytes, records } = self.shared.lock().accepted;
        (bytes, records)
    }

    /// Gives up the entries before `offset`. Those that share its segment may still be scanned.
    pub fn release_before(&self, offset: u64) {
        self.shared.update(|state| {
            let end = if offset >= state.synced.bytes {
                state.synced
            } else {
                let (segment, _) = state.segment_at(Position { bytes: offset, records: u64::MAX });
                segment.map(|segment| segment.start).unwrap_or_default()
            };
            state.released = Released::up_to(end.max(state.released.prefix()));
        });
    }

    /// As [`Reader::close`](crate::Reader::close).
    pub async fn close(&self) {
        self.shared.close().await;
    }

    fn stretches(&self, range: Range<Position>) -> Result<Vec<Stretch>, ReadError> {
        let (segment, end) = self.shared.lock().segment_at(range.start);
        let path = &self.shared.directory;
        disk::read(path, segment, range.start..end.min(range.end)).context(ReadSnafu { path })
    }
}

fn found(offset: u64, content: Content) -> Found {
    match content {
        Content::Entry { bytes, .. } => Found::Entry { offset, bytes },
        Content::Lost(damage) => Found::Damage(damage),
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.shared.update(|state| state.reader_gone = true);
    }
}

impl fmt::Debug for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Log").field(&self.shared.directory).finish()
    }
}
