//! Spaces out calls to honour a rate limit.

use tokio::time::Instant;

use crate::RateLimit;

#[derive(Debug)]
pub(super) struct Pacer {
    limit: Option<RateLimit>,
    /// When the present period ends, and the calls begun in it.
    period: Option<(Instant, u64)>,
}

impl Pacer {
    pub fn new(limit: Option<RateLimit>) -> Self {
        Self { limit, period: None }
    }

    /// When the next call may begin, if this period's calls are used up.
    pub fn closed_until(&self) -> Option<Instant> {
        let (limit, (end, calls)) = self.limit.zip(self.period)?;
        (calls >= limit.calls).then_some(end)
    }

    pub fn count(&mut self, now: Instant) {
        self.period = self.limit.map(|limit| match self.period {
            Some((end, calls)) if now < end => (end, calls + 1),
            _ => (now + limit.period, 1),
        });
    }
}
