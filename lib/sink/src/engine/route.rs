//! The lanes of one destination, and how many calls they may make between them.

use std::{collections::VecDeque, ops::RangeInclusive, sync::Arc};

use foldhash::HashMap;

use super::batch::Batch;
use crate::Destination;

/// This many of a destination's batches retry on their own schedules, and any others take turns.
/// That keeps an outage cheap however many keys there are, while stuck keys hold up no new batch.
pub(super) const MAX_PARKED: usize = 256;

#[derive(Debug)]
pub(super) struct Route {
    pub destination: Destination,
    /// By [`Kind`](super::lane::Kind), then by key.
    pub lanes: [HashMap<Arc<str>, usize>; 3],
    /// Lanes with a batch to send, in turn.
    pub ready: VecDeque<usize>,
    /// Batches whose backoff has ended.
    pub due: VecDeque<Batch>,
    /// The same past [`MAX_PARKED`]. They become due at a slow pace, and with each success.
    pub overflow: VecDeque<Batch>,
    pub calls: usize,
    /// Batches in backoff that will be due when it ends.
    pub parked: usize,
    pub window: Window,
    /// Whether it is in the scheduler's `runnable` queue.
    pub listed: bool,
}

impl Route {
    pub fn new(destination: Destination, window: RangeInclusive<usize>) -> Self {
        Self {
            destination,
            lanes: Default::default(),
            ready: VecDeque::new(),
            due: VecDeque::new(),
            overflow: VecDeque::new(),
            calls: 0,
            parked: 0,
            window: Window { size: *window.end(), bounds: window, epoch: 0 },
            listed: false,
        }
    }

    /// Makes up to `count` of the overflow due.
    pub fn promote(&mut self, count: usize) {
        self.due.extend(self.overflow.drain(..count.min(self.overflow.len())));
    }

    pub fn is_runnable(&self) -> bool {
        let has_work = !self.due.is_empty() || !self.ready.is_empty();
        has_work && self.calls < self.window.size
    }
}

/// A limit on calls that halves when the service pushes back and grows by one with each success.
#[derive(Debug)]
pub(super) struct Window {
    size: usize,
    bounds: RangeInclusive<usize>,
    /// Counts halvings, so that calls which were refused together cause only one.
    pub epoch: u64,
}

impl Window {
    pub fn grow(&mut self) {
        self.size = self.size.saturating_add(1).min(*self.bounds.end());
    }

    /// `calls` were in flight when one that began in `epoch` was pushed back.
    pub fn shrink(&mut self, epoch: u64, calls: usize) {
        if epoch == self.epoch {
            self.size = (self.size.min(calls) / 2).max(*self.bounds.start());
            self.epoch += 1;
        }
    }
}
