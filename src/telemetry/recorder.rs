//! Keeps every metric of the process, the libraries' included.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use metrics::{
    Counter, Gauge, GaugeFn, Histogram, HistogramFn, Key, KeyName, Metadata, SharedString, Unit,
};
use vector_gcp_event::metric::{Bucket, Metric, MetricKind, MetricValue};

/// The upper limits of a histogram's buckets, less the last one, which has none.
type Limits = [f64; BUCKETS - 1];

const BUCKETS: usize = 15;
const SECONDS: Limits =
    [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0];
const COUNTS: Limits =
    [1., 2., 4., 8., 16., 32., 64., 128., 256., 512., 1024., 2048., 4096., 8192.];

pub static RECORDER: Recorder =
    Recorder { counters: Series::new(), gauges: Series::new(), histograms: Series::new() };

pub struct Recorder {
    counters: Series<AtomicU64>,
    /// Each holds the bits of an `f64`.
    gauges: Series<AtomicU64>,
    histograms: Series<Buckets>,
}

struct Series<T>(Mutex<BTreeMap<Key, Arc<T>>>);

struct Buckets {
    limits: &'static Limits,
    counts: [AtomicU64; BUCKETS],
    /// The bits of an `f64`.
    sum: AtomicU64,
}

impl Recorder {
    /// The sum of the counters and gauges of this name that have all these labels.
    pub fn total(&self, name: &str, labels: &[(&str, &str)]) -> u64 {
        let is_wanted = |metric: &Metric| {
            metric.name == name
                && labels.iter().all(|(tag, value)| {
                    metric.tags.get(*tag).is_some_and(|found| found.single() == Some(value))
                })
        };
        let value = |metric: Metric| match metric.value {
            MetricValue::Counter { value } | MetricValue::Gauge { value } => value as u64,
            _ => 0,
        };
        self.snapshot().into_iter().filter(is_wanted).map(value).sum()
    }

    /// Every series' present value, without a namespace or a timestamp.
    pub fn snapshot(&self) -> Vec<Metric> {
        let float = |bits: &AtomicU64| f64::from_bits(bits.load(Relaxed));
        let mut metrics =
            self.counters.read(|count| MetricValue::Counter { value: count.load(Relaxed) as f64 });
        metrics.extend(self.gauges.read(|bits| MetricValue::Gauge { value: float(bits) }));
        metrics.extend(self.histograms.read(|histogram| {
            let counts =
                histogram.limits.iter().copied().chain([f64::INFINITY]).zip(&histogram.counts);
            let buckets: Vec<_> = counts
                .map(|(upper_limit, count)| Bucket { upper_limit, count: count.load(Relaxed) })
                .collect();
            MetricValue::AggregatedHistogram {
                count: buckets.iter().map(|bucket| bucket.count).sum(),
                buckets,
                sum: float(&histogram.sum),
            }
        }));
        metrics
    }
}

impl<T> Series<T> {
    const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    fn get(&self, key: &Key, new: impl FnOnce() -> T) -> Arc<T> {
        Arc::clone(self.lock().entry(key.clone()).or_insert_with(|| Arc::new(new())))
    }

    fn read(&self, value: impl Fn(&T) -> MetricValue) -> Vec<Metric> {
        let metric = |(key, state): (&Key, &Arc<T>)| Metric {
            name: key.name().into(),
            namespace: None,
            tags: key.labels().map(|label| (label.key().into(), label.value().into())).collect(),
            timestamp: None,
            interval_ms: None,
            kind: MetricKind::Absolute,
            value: value(state),
        };
        self.lock().iter().map(metric).collect()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<Key, Arc<T>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl HistogramFn for Buckets {
    fn record(&self, value: f64) {
        self.counts[self.limits.partition_point(|limit| *limit < value)].fetch_add(1, Relaxed);
        GaugeFn::increment(&self.sum, value);
    }
}

impl metrics::Recorder for Recorder {
    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(self.counters.get(key, AtomicU64::default))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(self.gauges.get(key, AtomicU64::default))
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        let limits = if key.name().ends_with("_seconds") { &SECONDS } else { &COUNTS };
        let new = || Buckets { limits, counts: Default::default(), sum: AtomicU64::default() };
        Histogram::from_arc(self.histograms.get(key, new))
    }

    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
}
