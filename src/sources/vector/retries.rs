//! Remembers the requests that had a failed event.
//!
//! Vector retries such a request with the same bytes for as long as it runs, and every attempt
//! would publish the failed event's neighbours once more.

use std::{
    collections::VecDeque,
    hash::BuildHasher,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use foldhash::quality::RandomState;
use tokio::time::Instant;

use vector_gcp_net::http::Failures;

/// After this the request gets another try, as the fault may have been mended.
const MEMORY: Duration = Duration::from_secs(300);
const CAPACITY: usize = 1024;

/// A collision only delays a request, since the refusal is one that Vector retries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Fingerprint(u64);

#[derive(Default)]
pub struct Retries {
    hasher: RandomState,
    /// Oldest first.
    failed: Mutex<VecDeque<Entry>>,
}

struct Entry {
    request: Fingerprint,
    until: Instant,
    failures: Arc<Failures>,
}

impl Retries {
    pub fn fingerprint(&self, request: &[u8]) -> Fingerprint {
        Fingerprint(self.hasher.hash_one(request))
    }

    /// What failed the last time, if that was recently.
    pub fn recall(&self, request: Fingerprint) -> Option<Arc<Failures>> {
        let mut failed = self.lock();
        while failed.pop_front_if(|entry| entry.until <= Instant::now()).is_some() {}
        let entry = failed.iter().find(|entry| entry.request == request)?;
        Some(Arc::clone(&entry.failures))
    }

    pub fn remember(&self, request: Fingerprint, failures: &Failures) {
        let failures = Arc::new(failures.abridged());
        let mut failed = self.lock();
        if failed.len() == CAPACITY {
            failed.pop_front();
        }
        failed.push_back(Entry { request, until: Instant::now() + MEMORY, failures });
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<Entry>> {
        self.failed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_request_is_forgotten_in_time_or_to_make_room() {
        let retries = Retries::default();
        let request = |number: usize| retries.fingerprint(&number.to_le_bytes());
        (0..=CAPACITY).for_each(|number| retries.remember(request(number), &Failures::default()));
        assert!(retries.recall(request(0)).is_none());
        assert!(retries.recall(request(1)).is_some());
        tokio::time::advance(MEMORY).await;
        assert!(retries.recall(request(1)).is_none());
    }
}
