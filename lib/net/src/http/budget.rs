//! Bounds the bytes that a listener holds between the network and the pipeline.
//!
//! A buffer is charged as it grows, so declaring a large body reserves nothing. A request draws
//! on one pool while it is small and on another after that, so large ones cannot crowd out small
//! ones. Half-read bodies could still fill a pool and wait for each other for ever, so one request
//! at a time leaves the pools and runs to its end on the overdraft.

use tokio::sync::{Semaphore, SemaphorePermit};

use super::{Refusal, limits};

pub(super) struct Budget {
    small: Semaphore,
    large: Semaphore,
    overdraft: Semaphore,
    waiting_room: Semaphore,
}

/// What one request has drawn. Dropping it gives that back.
pub(super) struct Share<'a> {
    budget: &'a Budget,
    bytes: usize,
    small: Option<SemaphorePermit<'a>>,
    large: Option<SemaphorePermit<'a>>,
    overdraft: Option<SemaphorePermit<'a>>,
}

impl Budget {
    pub fn new() -> Self {
        Self {
            small: Semaphore::new(limits::POOL_BYTES),
            large: Semaphore::new(limits::POOL_BYTES),
            overdraft: Semaphore::new(1),
            waiting_room: Semaphore::new(limits::WAITERS),
        }
    }

    pub fn share(&self) -> Share<'_> {
        Share { budget: self, bytes: 0, small: None, large: None, overdraft: None }
    }
}

impl Share<'_> {
    /// Waits until `bytes` more may be held, unless too many requests are waiting already.
    pub async fn grow(&mut self, bytes: usize) -> Result<(), Refusal> {
        if self.overdraft.is_some() {
            return Ok(());
        }
        self.bytes += bytes;
        let budget = self.budget;
        let (pool, held) = if self.bytes <= limits::SMALL_BYTES {
            (&budget.small, &mut self.small)
        } else {
            (&budget.large, &mut self.large)
        };
        let wanted = bytes.min(limits::POOL_BYTES + 1) as u32;
        let drawn = match pool.try_acquire_many(wanted) {
            Ok(drawn) => drawn,
            Err(_) => {
                let _waiting =
                    budget.waiting_room.try_acquire().map_err(|_| Refusal::Overloaded)?;
                tokio::select! {
                    biased;
                    Ok(drawn) = pool.acquire_many(wanted) => drawn,
                    overdraft = budget.overdraft.acquire() => {
                        (self.small, self.large, self.overdraft) = (None, None, overdraft.ok());
                        return Ok(());
                    }
                }
            }
        };
        match held {
            Some(held) => held.merge(drawn),
            None => *held = Some(drawn),
        }
        Ok(())
    }

    /// Whether other requests are waiting for memory.
    pub fn is_contended(&self) -> bool {
        self.budget.waiting_room.available_permits() < limits::WAITERS
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, future::join_all, poll};

    use super::*;

    const STEP: usize = 256 << 10;

    async fn read(budget: &Budget, bytes: usize) -> Share<'_> {
        let mut share = budget.share();
        for _ in 0..bytes / STEP {
            share.grow(STEP).await.unwrap();
            tokio::task::yield_now().await;
        }
        share
    }

    #[tokio::test]
    async fn bodies_that_together_exceed_the_pools_all_finish() {
        let budget = Budget::new();
        join_all((0..200).map(|_| read(&budget, 40 << 20).map(drop))).await;
        assert_eq!(budget.large.available_permits(), limits::POOL_BYTES);
    }

    #[tokio::test]
    async fn stalled_large_bodies_leave_room_for_small_ones() {
        let budget = Budget::new();
        let _stalled =
            (read(&budget, limits::REQUEST_BYTES).await, read(&budget, limits::POOL_BYTES).await);
        assert!(budget.share().grow(STEP).now_or_never().is_some());
        assert!(budget.share().grow(limits::POOL_BYTES).now_or_never().is_none());
    }

    #[tokio::test]
    async fn a_full_waiting_room_refuses_at_once() {
        let budget = Budget::new();
        let holder = read(&budget, limits::REQUEST_BYTES).await;
        let wait = async || budget.share().grow(limits::REQUEST_BYTES).await;
        let mut waiters: Vec<_> = (0..limits::WAITERS).map(|_| Box::pin(wait())).collect();
        for waiter in &mut waiters {
            assert!(poll!(tokio::task::unconstrained(waiter)).is_pending());
        }
        assert!(holder.is_contended());
        assert!(matches!(wait().await, Err(Refusal::Overloaded)));
    }
}
