//! The half that reads.

use std::{collections::VecDeque, fmt, io, sync::Arc};

use bytes::Bytes;
use snafu::ResultExt;
use tokio::task::JoinHandle;

use crate::{
    Damage, Lease, ReadError, Usage,
    disk::{self, Content, Stretch},
    error::ReadSnafu,
    format::Position,
    shared::Shared,
};

/// The next thing in the buffer.
#[derive(Debug)]
pub enum Item {
    /// An entry, as it was appended.
    Entry {
        /// Its payload.
        bytes: Bytes,
        /// The records in it.
        records: u32,
        /// To be released once the entry is settled.
        lease: Lease,
    },
    /// Something that could not be read back, to be logged and counted.
    Damage(Damage),
}

/// Reads entries in the order in which they were appended, across restarts.
pub struct Reader {
    shared: Arc<Shared>,
    found_at_open: VecDeque<Damage>,
    /// Where the first of `ready` starts.
    position: Position,
    ready: VecDeque<Stretch>,
    /// Kept here, so that cancelling `next` loses nothing.
    reading: Option<JoinHandle<io::Result<Vec<Stretch>>>>,
}

impl Reader {
    pub(crate) fn new(shared: Arc<Shared>, damage: Vec<Damage>) -> Self {
        let position = shared.lock().released.prefix();
        Self {
            shared,
            found_at_open: damage.into(),
            position,
            ready: VecDeque::new(),
            reading: None,
        }
    }

    /// Waits for the next item; `None` means that the writer is gone and all has been read.
    ///
    /// This is cancel-safe.
    pub async fn next(&mut self) -> Result<Option<Item>, ReadError> {
        if let Some(damage) = self.found_at_open.pop_front() {
            return Ok(Some(Item::Damage(damage)));
        }
        loop {
            if let Some(stretch) = self.ready.pop_front() {
                return Ok(Some(self.hand_out(stretch)));
            }
            if let Some(reading) = &mut self.reading {
                let read = reading.await.unwrap_or_else(|error| Err(error.into()));
                self.reading = None;
                self.ready = read.context(ReadSnafu { path: &self.shared.directory })?.into();
                continue;
            }
            let start = self.position;
            let ((segment, end), finished) = {
                let state = self.shared.lock();
                (state.segment_at(start), state.writer_gone && state.accepted <= start)
            };
            if start < end {
                let shared = Arc::clone(&self.shared);
                let read = move || disk::read(&shared.directory, segment, start..end);
                self.reading = Some(tokio::task::spawn_blocking(read));
            } else if finished {
                return Ok(None);
            } else {
                self.shared.wake_reader.notified().await;
            }
        }
    }

    /// What the buffer holds.
    pub fn usage(&self) -> Usage {
        self.shared.lock().usage()
    }

    /// Waits until the releases made so far are on the disk and, if the writer is gone, until the
    /// directory is unlocked. A writer that is still there can append while there is room.
    pub async fn close(self) {
        self.shared.close().await;
    }

    fn hand_out(&mut self, stretch: Stretch) -> Item {
        let lease = Lease { shared: Arc::clone(&self.shared), range: self.position..stretch.end };
        self.position = stretch.end;
        match stretch.content {
            Content::Entry { bytes, records } => Item::Entry { bytes, records, lease },
            Content::Lost(damage) => {
                lease.release();
                Item::Damage(damage)
            }
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.shared.update(|state| state.reader_gone = true);
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reader").field(&self.shared.directory).finish()
    }
}
