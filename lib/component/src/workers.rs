//! Runs jobs, which are pure computing, on every core when that is worth its cost.
//!
//! Handing a job to another thread costs two wake-ups and the move of its bytes between caches. For
//! plain lines that is a fifth of the whole work, so a short job runs where it is.

use std::{
    num::NonZeroUsize,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use tokio::{sync::Semaphore, task::JoinError};
use tokio_util::task::AbortOnDropHandle;
use tracing::Span;

/// A job that is expected to take less than this is not handed over.
const WORTH_MOVING: Duration = Duration::from_micros(400);

/// The threads that jobs may take between them. Clones are the same ones.
#[derive(Clone)]
pub struct Workers {
    count: usize,
    idle: Arc<Semaphore>,
}

/// One source's use of the [`Workers`], which learns what its jobs cost.
#[derive(Clone)]
pub struct Runner {
    workers: Workers,
    /// Of the last job.
    nanos_per_kib: Arc<AtomicU64>,
}

/// A job that has been handed over, or that will run when it is asked for its result.
pub struct Job<T, F>(Place<T, F>);

enum Place<T, F> {
    Here { work: F, bytes: usize, runner: Runner },
    Away(AbortOnDropHandle<Result<T, JoinError>>),
}

impl Default for Workers {
    fn default() -> Self {
        Self::new(NonZeroUsize::MIN)
    }
}

impl Workers {
    /// So many threads. With one, every job runs where it is.
    pub fn new(count: NonZeroUsize) -> Self {
        let count = count.get().min(Semaphore::MAX_PERMITS);
        Self { count, idle: Arc::new(Semaphore::new(count)) }
    }

    /// How many jobs can run at once.
    pub fn count(&self) -> usize {
        self.count
    }

    /// A runner that has seen no job yet.
    pub fn runner(&self) -> Runner {
        Runner { workers: self.clone(), nanos_per_kib: Arc::default() }
    }
}

impl Runner {
    /// Starts work on so many bytes of input.
    pub fn start<T, F>(&self, bytes: usize, work: F) -> Job<T, F>
    where
        T: Send + 'static,
        F: FnOnce() -> T + Send + 'static,
    {
        let expected = self.nanos_per_kib.load(Relaxed).saturating_mul(bytes as u64) >> 10;
        let runner = self.clone();
        if self.workers.count == 1 || Duration::from_nanos(expected) < WORTH_MOVING {
            return Job(Place::Here { work, bytes, runner });
        }
        let span = Span::current();
        Job(Place::Away(AbortOnDropHandle::new(tokio::spawn(async move {
            let worker = Arc::clone(&runner.workers.idle).acquire_owned().await;
            tokio::task::spawn_blocking(move || {
                let _worker = worker;
                span.in_scope(|| runner.time(bytes, work))
            })
            .await
        }))))
    }

    fn time<T>(&self, bytes: usize, work: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let result = work();
        let nanos = (began.elapsed().as_nanos() << 10) / bytes.max(1) as u128;
        self.nanos_per_kib.store(nanos.try_into().unwrap_or(u64::MAX), Relaxed);
        result
    }
}

impl<T, F: FnOnce() -> T> Job<T, F> {
    /// Its result. An error means that it panicked on another thread.
    pub async fn finish(self) -> Result<T, JoinError> {
        match self.0 {
            Place::Here { work, bytes, runner } => Ok(runner.time(bytes, work)),
            Place::Away(handle) => handle.await?,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::Barrier, thread};

    use super::*;

    fn runner(count: usize, nanos_per_kib: u64) -> Runner {
        let runner = Workers::new(count.try_into().unwrap()).runner();
        runner.nanos_per_kib.store(nanos_per_kib, Relaxed);
        runner
    }

    #[tokio::test]
    async fn long_jobs_run_at_the_same_time() {
        let (runner, meeting) = (runner(2, 1_000_000), Arc::new(Barrier::new(2)));
        let jobs = [Arc::clone(&meeting), meeting].map(|it| runner.start(1024, move || it.wait()));
        let mut leaders = 0;
        for job in jobs {
            leaders += usize::from(job.finish().await.unwrap().is_leader());
        }
        assert_eq!(leaders, 1);
    }

    #[tokio::test]
    async fn a_short_job_or_a_lone_workers_stays_on_its_thread() {
        for runner in [runner(2, 1000), runner(1, 1_000_000)] {
            let ran_on = runner.start(1024, || thread::current().id()).finish().await.unwrap();
            assert_eq!(ran_on, thread::current().id());
        }
    }
}
