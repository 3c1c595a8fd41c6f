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
use vector_gcp_core::metric::{Bucket, Metric, MetricKind, MetricValue};

/// The upper limits of every histogram's buckets, in seconds.
const LIMITS: [f64; 15] = [
    0.001,
    0.0025,
    0.005,
    0.01,
    0.025,
    0.05,
    0.1,
    0.25,
    0.5,
    1.0,
    2.5,
    5.0,
    10.0,
    30.0,
    f64::INFINITY,
];

pub static RECORDER: Recorder =
    Recorder { counters: Series::new(), gauges: Series::new(), histograms: Series::new() };

pub struct Recorder {
    counters: Series<AtomicU64>,
    /// Each holds the bits of an `f64`.
    gauges: Series<AtomicU64>,
    histograms: Series<Buckets>,
}

struct Series<T>(Mutex<BTreeMap<Key, Arc<T>>>);

#[derive(Default)]
struct Buckets {
    counts: [AtomicU64; LIMITS.len()],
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
            let counts = LIMITS.into_iter().zip(&histogram.counts);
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

impl<T: Default> Series<T> {
    const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    fn get(&self, key: &Key) -> Arc<T> {
        Arc::clone(self.lock().entry(key.clone()).or_default())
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
        self.counts[LIMITS.partition_point(|limit| *limit < value)].fetch_add(1, Relaxed);
        GaugeFn::increment(&self.sum, value);
    }
}

impl metrics::Recorder for Recorder {
    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(self.counters.get(key))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(self.gauges.get(key))
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::from_arc(self.histograms.get(key))
    }

    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
}
