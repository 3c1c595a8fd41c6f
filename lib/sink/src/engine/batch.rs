//! Records on their way to becoming one request.

use bytes::Bytes;

use super::uplink::Share;
use crate::Destination;

/// Which record of which submission.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin {
    pub submission: u64,
    pub index: usize,
}

/// A batch that still takes records.
#[derive(Debug)]
pub(super) struct OpenBatch {
    pub wire: Vec<u8>,
    pub records: Vec<Slot>,
    /// The size of the request so far.
    pub weight: usize,
    /// Its entry among the linger timers; `None` once it may leave.
    pub timer: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub origin: Origin,
    pub bytes: usize,
}

/// The records of one request. Retries and halves share its bytes.
#[derive(Debug)]
pub(crate) struct Batch {
    pub wire: Bytes,
    pub(super) records: Vec<Slot>,
    /// Its lane's destination, or the fallback.
    pub target: Destination,
    pub(super) lane: usize,
    pub(super) failures: Failures,
    /// The epoch of its route's window when the present attempt began.
    pub(super) epoch: u64,
    /// What the present attempt has of the uplink.
    pub(super) share: Share,
    /// The most bytes that its next attempt may have.
    pub(super) max_bytes: usize,
}

/// Failed attempts, by the budget that paid for them.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Failures {
    pub transient: u32,
    pub recovery: u32,
    /// Calls in a row that the service never began, for which no budget has paid.
    pub unprocessed: u32,
}

impl OpenBatch {
    pub fn seal(self, lane: usize, target: Destination) -> Batch {
        Batch {
            wire: self.wire.into(),
            records: self.records,
            target,
            lane,
            failures: Failures::default(),
            epoch: 0,
            share: Share::default(),
            max_bytes: usize::MAX,
        }
    }
}

impl Batch {
    pub fn count(&self) -> usize {
        self.records.len()
    }

    /// The two halves, in order, each with fresh budgets.
    pub(super) fn bisect(mut self) -> [Batch; 2] {
        self.failures = Failures::default();
        let second = self.split_off(self.records.len() / 2);
        [self, second]
    }

    /// Keeps the first records that fit in `bytes`, and at least one. Returns any others.
    pub(super) fn trim(&mut self, bytes: usize) -> Option<Batch> {
        if self.wire.len() <= bytes {
            return None;
        }
        let left = self.records.iter().scan(bytes, |left, slot| {
            *left = left.checked_sub(slot.bytes)?;
            Some(())
        });
        let kept = left.count().max(1);
        (kept < self.records.len()).then(|| self.split_off(kept))
    }

    /// The records from `index` on, with fresh budgets.
    fn split_off(&mut self, index: usize) -> Batch {
        let records = self.records.split_off(index);
        let wire = self.wire.split_off(self.records.iter().map(|slot| slot.bytes).sum());
        Batch { wire, records, target: self.target.clone(), failures: Failures::default(), ..*self }
    }
}
