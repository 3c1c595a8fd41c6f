//! A histogram of fixed size. The library's own keeps every sample until somebody reads it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use metrics::{GaugeFn, HistogramFn};
use vector_gcp_event::metric::{Bucket, MetricValue};

/// The upper limits of the buckets, less the last one, which has none.
type Limits = [f64; BUCKETS - 1];

const BUCKETS: usize = 15;
const SECONDS: Limits =
    [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0];
const COUNTS: Limits =
    [1., 2., 4., 8., 16., 32., 64., 128., 256., 512., 1024., 2048., 4096., 8192.];

pub(crate) struct Histogram {
    limits: &'static Limits,
    counts: [AtomicU64; BUCKETS],
    /// The bits of an `f64`.
    sum: AtomicU64,
}

impl Histogram {
    /// A metric's name ends in its unit, as Prometheus has it.
    pub fn new(name: &str) -> Self {
        let limits = if name.ends_with("_seconds") { &SECONDS } else { &COUNTS };
        Self { limits, counts: Default::default(), sum: AtomicU64::default() }
    }

    pub fn value(&self) -> MetricValue {
        let counts = self.limits.iter().copied().chain([f64::INFINITY]).zip(&self.counts);
        let buckets: Vec<_> = counts
            .map(|(upper_limit, count)| Bucket { upper_limit, count: count.load(Relaxed) })
            .collect();
        MetricValue::AggregatedHistogram {
            count: buckets.iter().map(|bucket| bucket.count).sum(),
            buckets,
            sum: f64::from_bits(self.sum.load(Relaxed)),
        }
    }
}

impl HistogramFn for Histogram {
    fn record(&self, value: f64) {
        self.counts[self.limits.partition_point(|limit| *limit < value)].fetch_add(1, Relaxed);
        GaugeFn::increment(&self.sum, value);
    }
}
