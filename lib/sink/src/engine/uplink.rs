//! How many bytes may be on their way at once, over the link that all destinations share.
//!
//! Calls divide a slow link between them, so too many bytes at once make *every* call time out,
//! and nothing arrives however often they are sent. There is no limit until a call times out. Then
//! it falls steeply, since each guess that is too high costs a whole timeout, and it doubles with
//! each round of calls until they begin to queue behind one another.

use std::time::Duration;

/// A timeout divides the limit by this.
const FALL: usize = 16;

/// The limit is spread over at least this many requests.
const REQUESTS: usize = 4;

#[derive(Debug)]
pub(super) struct Uplink {
    timeout: Duration,
    /// Above zero, so that one call can always be made.
    limit: usize,
    /// The shares of this epoch's calls that are in flight.
    used: usize,
    /// Counts falls. Calls from before the last one say nothing about the present limit.
    epoch: u64,
    /// The quickest success of this epoch: what a call takes when it hardly queues.
    quickest: Duration,
    /// Bytes of slow calls, which quick ones make up for before the limit grows. Small calls are
    /// quick even on a full link.
    slow_bytes: usize,
}

/// What one call has of the [`Uplink`].
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Share {
    bytes: usize,
    epoch: u64,
}

impl Uplink {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, limit: usize::MAX, used: 0, epoch: 0, quickest: timeout, slow_bytes: 0 }
    }

    /// The most bytes that a request of several records may have.
    pub fn request_bytes(&self) -> usize {
        self.limit / REQUESTS
    }

    /// Whether a destination that has a call in flight may begin another.
    pub fn has_room(&self) -> bool {
        self.used < self.limit
    }

    /// Whether a destination that has none may begin one. As much again is kept for those, so
    /// that a destination which never answers cannot shut the others out.
    pub fn has_reserve(&self) -> bool {
        self.used / 2 < self.limit
    }

    pub fn take(&mut self, bytes: usize) -> Share {
        let bytes = bytes.min(self.limit);
        self.used += bytes;
        Share { bytes, epoch: self.epoch }
    }

    pub fn release(&mut self, share: Share) {
        if share.epoch == self.epoch {
            self.used -= share.bytes;
        }
    }

    /// Raises the limit, unless the call lost an eighth of its spare time to queueing.
    pub fn on_success(&mut self, share: Share, took: Duration) {
        if share.epoch == self.epoch {
            self.quickest = self.quickest.min(took);
            if took - self.quickest <= (self.timeout - self.quickest) / 8 {
                self.limit = self.limit.saturating_add(share.bytes.saturating_sub(self.slow_bytes));
                self.slow_bytes = self.slow_bytes.saturating_sub(share.bytes);
            } else {
                self.slow_bytes = self.slow_bytes.saturating_add(share.bytes).min(self.limit);
            }
        }
    }

    pub fn on_timeout(&mut self, share: Share) {
        if share.epoch == self.epoch {
            let limit = (self.used.min(self.limit) / FALL).max(1);
            *self = Self { limit, epoch: self.epoch + 1, ..Self::new(self.timeout) };
        }
    }
}
