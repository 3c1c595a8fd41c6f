//! The lanes of one destination, and how many calls they may make between them.

use std::{collections::VecDeque, ops::RangeInclusive, sync::Arc};

use foldhash::HashMap;

use super::batch::Batch;
use crate::Destination;

/// A destination with this many batches waiting to retry starts no new ones. That keeps an outage
/// cheap however many keys there are, while a few stuck keys hold up nobody.
const MAX_PARKED: usize = 256;

#[derive(Debug)]
pub(super) struct Route {
    pub destination: Destination,
    pub lanes: HashMap<Arc<str>, usize>,
    /// Lanes with a batch to send, in turn.
    pub ready: VecDeque<usize>,
    /// Batches whose backoff has ended.
    pub due: VecDeque<Batch>,
    pub calls: usize,
    /// Batches in backoff or in `due`.
    pub parked: usize,
    pub window: Window,
    /// Whether it is in the scheduler's `runnable` queue.
    pub listed: bool,
}

impl Route {
    pub fn new(destination: Destination, window: RangeInclusive<usize>) -> Self {
        Self {
            destination,
            lanes: HashMap::default(),
            ready: VecDeque::new(),
            due: VecDeque::new(),
            calls: 0,
            parked: 0,
            window: Window { size: *window.end(), bounds: window, epoch: 0 },
            listed: false,
        }
    }

    pub fn is_runnable(&self) -> bool {
        let has_work = !self.due.is_empty() || (!self.ready.is_empty() && self.parked < MAX_PARKED);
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
