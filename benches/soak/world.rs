//! What all the parts of a soak share.

use std::{
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use fastrand::Rng;

use crate::ledger::Ledger;

pub struct World {
    pub program: PathBuf,
    pub directory: PathBuf,
    pub start: Instant,
    /// For how long there are new events, faults and signals.
    pub duration: Duration,
    pub seed: u64,
    pub ledger: Ledger,
    pub is_abandoned: AtomicBool,
}

impl World {
    /// The share of the duration that has passed.
    pub fn progress(&self) -> f64 {
        self.start.elapsed().div_duration_f64(self.duration)
    }

    pub fn is_over(&self) -> bool {
        self.progress() >= 1.0 || self.is_abandoned.load(Ordering::Relaxed)
    }

    /// A part's own random numbers.
    pub fn rng(&self, part: &str) -> Rng {
        let mix = |seed: u64, byte: u8| Rng::with_seed(seed ^ u64::from(byte)).u64(..);
        Rng::with_seed(part.bytes().fold(self.seed, mix))
    }

    /// A time of which about `count` fit in the duration, so that a short soak has everything too.
    pub fn interval(&self, count: u32, rng: &mut Rng) -> Duration {
        (self.duration / count).mul_f64(0.5 + rng.f64())
    }
}
