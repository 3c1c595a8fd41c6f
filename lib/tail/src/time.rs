//! The time, which a follower is told and never asks for.

use std::time::{Instant, SystemTime};

/// A moment, on both of the clocks that matter.
#[derive(Clone, Copy, Debug)]
pub struct Time {
    /// For waits.
    pub steady: Instant,
    /// For what is compared with a file's times, or saved.
    pub wall: SystemTime,
}

impl Time {
    /// By this machine's clocks.
    pub fn now() -> Self {
        Self { steady: Instant::now(), wall: SystemTime::now() }
    }
}
