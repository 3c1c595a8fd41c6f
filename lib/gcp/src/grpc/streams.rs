//! A connection's stream limit, as a queue.
//!
//! h2 would queue the excess itself, but then a call could not tell when it is really sent and
//! its deadline should start.

use std::sync::Mutex;

use tokio::sync::Semaphore;

use crate::lock;

/// What Google's front ends allow. More would only make a lost connection cost more.
const MAX_STREAMS: usize = 100;

pub(super) struct Streams {
    free: Semaphore,
    counts: Mutex<Counts>,
}

struct Counts {
    limit: usize,
    /// Free and taken together. It is above `limit` for a while after the server lowers that.
    issued: usize,
}

impl Streams {
    /// None is free until the first [`allow`](Self::allow).
    pub fn new() -> Self {
        Self {
            free: Semaphore::new(0),
            counts: Mutex::new(Counts { limit: MAX_STREAMS, issued: 0 }),
        }
    }

    pub fn limit(&self) -> usize {
        lock(&self.counts).limit
    }

    pub fn allow(&self, server_limit: usize) {
        let mut counts = lock(&self.counts);
        counts.limit = server_limit.min(MAX_STREAMS);
        if counts.issued < counts.limit {
            self.free.add_permits(counts.limit - counts.issued);
            counts.issued = counts.limit;
        } else if counts.issued > counts.limit {
            counts.issued -= self.free.forget_permits(counts.issued - counts.limit);
        }
    }

    /// Waits in line for a stream, which must be given back. False once closed.
    pub async fn take(&self) -> bool {
        self.free.acquire().await.map(|permit| permit.forget()).is_ok()
    }

    pub fn give_back(&self) {
        let mut counts = lock(&self.counts);
        if counts.issued > counts.limit {
            counts.issued -= 1;
        } else {
            self.free.add_permits(1);
        }
    }

    pub fn close(&self) {
        self.free.close();
    }

    pub fn is_closed(&self) -> bool {
        self.free.is_closed()
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn take_all(streams: &Streams) -> usize {
        std::iter::from_fn(|| streams.take().now_or_never()).count()
    }

    #[test]
    fn a_lowered_limit_takes_hold_as_streams_come_back() {
        let streams = Streams::new();
        assert_eq!(take_all(&streams), 0);
        streams.allow(usize::MAX);
        assert_eq!(take_all(&streams), 100);
        streams.allow(3);
        (0..100).for_each(|_| streams.give_back());
        assert_eq!(take_all(&streams), 3);
    }
}
