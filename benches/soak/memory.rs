//! Judges whether the memory of one process is flat.

use std::fmt;

/// A backlog comes and goes with each fault, so the late median may exceed the early by this share.
const TOLERANCE: f64 = 0.25;

/// Resident MiB, sampled evenly.
#[derive(Default)]
pub struct Memory(Vec<f64>);

impl Memory {
    pub fn record(&mut self, mebibytes: f64) {
        self.0.push(mebibytes);
    }

    pub fn is_flat(&self) -> bool {
        self.thirds().is_none_or(|[early, _, late]| late <= early * (1.0 + TOLERANCE))
    }

    /// The median of each third of the samples.
    fn thirds(&self) -> Option<[f64; 3]> {
        let length = self.0.len() / 3;
        let median = |third: usize| {
            let mut samples = self.0[third * length..][..length].to_vec();
            *samples.select_nth_unstable_by(length / 2, f64::total_cmp).1
        };
        (length > 0).then(|| [0, 1, 2].map(median))
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some([early, middle, late]) = self.thirds() else { return write!(out, "not measured") };
        let peak = self.0.iter().copied().fold(0.0, f64::max);
        write!(out, "{early:.1} MiB early, {middle:.1} midway, {late:.1} late, {peak:.1} at most")
    }
}
