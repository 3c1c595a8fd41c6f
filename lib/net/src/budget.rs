//! Bounds the bytes that a listener holds between the network and the pipeline.
//!
//! A buffer is charged as it grows, so declaring a large body or frame reserves nothing. It draws
//! on one pool while it is small and on another after that, so large ones cannot crowd out small
//! ones. Half-read buffers could still fill a pool and wait for each other for ever, so one at a
//! time leaves the pools and runs to its end on the overdraft.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// The size of each of the two pools.
const POOL_BYTES: usize = 32 << 20;
/// What a buffer takes from the first pool before it turns to the second.
const SMALL_BYTES: usize = 512 << 10;

/// The memory of one listener.
pub struct Budget {
    small: Arc<Semaphore>,
    large: Arc<Semaphore>,
    overdraft: Arc<Semaphore>,
    waiters: usize,
    waiting_room: Semaphore,
}

/// What one request or frame has drawn. Dropping it gives that back.
pub struct Share {
    budget: Arc<Budget>,
    bytes: usize,
    small: Option<OwnedSemaphorePermit>,
    large: Option<OwnedSemaphorePermit>,
    overdraft: Option<OwnedSemaphorePermit>,
}

/// Too many are waiting for memory already.
#[derive(Debug)]
pub struct Overloaded;

impl Budget {
    /// A budget for whose memory so many may wait.
    pub fn new(waiters: usize) -> Arc<Self> {
        let pool = |size| Arc::new(Semaphore::new(size));
        let (small, large) = (pool(POOL_BYTES), pool(POOL_BYTES));
        let waiting_room = Semaphore::new(waiters);
        Arc::new(Self { small, large, overdraft: pool(1), waiters, waiting_room })
    }

    /// A share that has drawn nothing yet.
    pub fn share(self: &Arc<Self>) -> Share {
        Share { budget: Arc::clone(self), bytes: 0, small: None, large: None, overdraft: None }
    }
}

impl Share {
    /// Waits until `bytes` more may be held. Cancel-safe.
    pub async fn grow(&mut self, bytes: usize) -> Result<(), Overloaded> {
        if self.overdraft.is_some() {
            return Ok(());
        }
        let budget = &*self.budget;
        let (pool, held) = if self.bytes + bytes <= SMALL_BYTES {
            (&budget.small, &mut self.small)
        } else {
            (&budget.large, &mut self.large)
        };
        let wanted = bytes.min(POOL_BYTES + 1) as u32;
        let drawn = match Arc::clone(pool).try_acquire_many_owned(wanted) {
            Ok(drawn) => drawn,
            Err(_) => {
                let _waiting = budget.waiting_room.try_acquire().map_err(|_| Overloaded)?;
                tokio::select! {
                    biased;
                    Ok(drawn) = Arc::clone(pool).acquire_many_owned(wanted) => drawn,
                    overdraft = Arc::clone(&budget.overdraft).acquire_owned() => {
                        (self.small, self.large, self.overdraft) = (None, None, overdraft.ok());
                        return Ok(());
                    }
                }
            }
        };
        self.bytes += bytes;
        match held {
            Some(held) => held.merge(drawn),
            None => *held = Some(drawn),
        }
        Ok(())
    }

    /// Waits until so many bytes may be held in all. Cancel-safe.
    pub async fn grow_to(&mut self, bytes: usize) -> Result<(), Overloaded> {
        if bytes > self.bytes { self.grow(bytes - self.bytes).await } else { Ok(()) }
    }

    /// Gives back all that it has drawn.
    pub fn release(&mut self) {
        (self.bytes, self.small, self.large, self.overdraft) = (0, None, None, None);
    }

    /// Whether others are waiting for memory.
    pub fn is_contended(&self) -> bool {
        self.budget.waiting_room.available_permits() < self.budget.waiters
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, future::join_all, poll};

    use super::*;

    const HUGE: usize = 100 << 20;
    const WAITERS: usize = 256;
    const STEP: usize = 256 << 10;

    async fn read(budget: &Arc<Budget>, bytes: usize) -> Share {
        let mut share = budget.share();
        for _ in 0..bytes / STEP {
            share.grow(STEP).await.unwrap();
            tokio::task::yield_now().await;
        }
        share
    }

    #[tokio::test]
    async fn bodies_that_together_exceed_the_pools_all_finish() {
        let budget = Budget::new(WAITERS);
        join_all((0..200).map(|_| read(&budget, 40 << 20).map(drop))).await;
        assert_eq!(budget.large.available_permits(), POOL_BYTES);
    }

    #[tokio::test]
    async fn stalled_large_bodies_leave_room_for_small_ones() {
        let budget = Budget::new(WAITERS);
        let _stalled = (read(&budget, HUGE).await, read(&budget, POOL_BYTES).await);
        assert!(budget.share().grow(STEP).now_or_never().is_some());
        assert!(budget.share().grow(POOL_BYTES).now_or_never().is_none());
    }

    #[tokio::test]
    async fn a_full_waiting_room_refuses_at_once() {
        let budget = Budget::new(WAITERS);
        let holder = read(&budget, HUGE).await;
        let wait = async || budget.share().grow(HUGE).await;
        let mut waiters: Vec<_> = (0..WAITERS).map(|_| Box::pin(wait())).collect();
        for waiter in &mut waiters {
            assert!(poll!(tokio::task::unconstrained(waiter)).is_pending());
        }
        assert!(holder.is_contended());
        assert!(matches!(wait().await, Err(Overloaded)));
    }
}
