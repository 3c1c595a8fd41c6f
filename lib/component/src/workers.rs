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

use tokio::{
    runtime::{Builder, Runtime},
    task::JoinError,
};
use tokio_util::task::AbortOnDropHandle;
use tracing::Span;

/// A job that is expected to take less than this is not handed over.
const WORTH_MOVING: Duration = Duration::from_micros(400);

/// The threads that jobs may take between them. Clones are the same ones.
#[derive(Clone)]
pub struct Workers {
    count: usize,
    pool: Arc<Pool>,
}

/// A runtime that is used only for its blocking threads. In the program's own pool, jobs would
/// wander over more threads than there are cores, and each thread keeps a heap of its own.
struct Pool(Option<Runtime>);

impl Drop for Pool {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

/// One source's use of the [`Workers`], which learns what its jobs cost.
#[derive(Clone)]
pub struct Runner {
    workers: Workers,
    /// Of recent jobs; 0 before the first.
    nanos_per_kib: Arc<AtomicU64>,
}

/// A job that has been handed over, or that will run when it is asked for its result.
pub struct Job<T, F>(Place<T, F>);

enum Place<T, F> {
    Here { work: F, bytes: usize, runner: Runner },
    Away(AbortOnDropHandle<T>),
}

impl Default for Workers {
    fn default() -> Self {
        Self::new(NonZeroUsize::MIN)
    }
}

impl Workers {
    /// So many threads. With one, every job runs where it is.
    pub fn new(count: NonZeroUsize) -> Self {
        let count = count.get();
        let pool = || Builder::new_current_thread().max_blocking_threads(count).build().ok();
        Self { count, pool: Arc::new(Pool((count > 1).then(pool).flatten())) }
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
        let is_long = Duration::from_nanos(expected) >= WORTH_MOVING;
        let Some(pool) = self.workers.pool.0.as_ref().filter(|_| is_long) else {
            return Job(Place::Here { work, bytes, runner });
        };
        let span = Span::current();
        let job = pool.spawn_blocking(move || span.in_scope(|| runner.time(bytes, work)));
        Job(Place::Away(AbortOnDropHandle::new(job)))
    }

    fn time<T>(&self, bytes: usize, work: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let result = work();
        let nanos = (began.elapsed().as_nanos() << 10) / bytes.max(1) as u128;
        // The estimate rises slowly, since a job also takes long when its thread is preempted.
        let ceiling = match self.nanos_per_kib.load(Relaxed) {
            0 => u64::MAX,
            earlier => earlier.saturating_add(earlier / 8 + 1),
        };
        self.nanos_per_kib.store(nanos.try_into().unwrap_or(u64::MAX).min(ceiling), Relaxed);
        result
    }
}

impl<T, F: FnOnce() -> T> Job<T, F> {
    /// Its result. An error means that it panicked on another thread.
    pub async fn finish(self) -> Result<T, JoinError> {
        match self.0 {
            Place::Here { work, bytes, runner } => Ok(runner.time(bytes, work)),
            Place::Away(handle) => handle.await,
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
