//! Keeps every metric of the process, the libraries' included.

use std::{
    borrow::Cow,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

use metrics::{Counter, Gauge, Key, KeyName, Label, Metadata, Recorder, SharedString, Unit};
use metrics_util::registry::Storage;
use vector_gcp_config::Secrets;
use vector_gcp_event::metric::{Metric, MetricKind, MetricValue};

use crate::histogram::Histogram;

/// The metrics of the process. Clones share them.
#[derive(Clone)]
pub struct Registry {
    series: Arc<metrics_util::registry::Registry<Key, Cells>>,
    secrets: Secrets,
    started: Instant,
}

struct Cells;

impl Storage<Key> for Cells {
    type Counter = Arc<AtomicU64>;
    /// The bits of an `f64`.
    type Gauge = Arc<AtomicU64>;
    type Histogram = Arc<Histogram>;

    fn counter(&self, _: &Key) -> Self::Counter {
        Arc::default()
    }

    fn gauge(&self, _: &Key) -> Self::Gauge {
        Arc::default()
    }

    fn histogram(&self, key: &Key) -> Self::Histogram {
        Arc::new(Histogram::new(key.name()))
    }
}

impl Registry {
    /// A registry in whose labels none of `secrets` appears. Uptime counts from now.
    pub fn new(secrets: Secrets) -> Self {
        let series = Arc::new(metrics_util::registry::Registry::new(Cells));
        Self { series, secrets, started: Instant::now() }
    }

    /// Makes this the process's recorder, unless it has one already.
    pub fn install(&self) {
        metrics::set_global_recorder(self.clone()).ok();
    }

    /// Every series' present value, sorted by name and labels, without a namespace or a timestamp.
    pub fn snapshot(&self) -> Vec<Metric> {
        self.describe_process();
        let mut values = self.numbers();
        self.series.visit_histograms(|key, cell| values.push((key.clone(), cell.value())));
        values.sort_by(|(one, _), (other, _)| one.cmp(other));
        let metric = |(key, value): (Key, _)| Metric {
            name: key.name().into(),
            namespace: None,
            tags: key.labels().map(|label| (label.key().into(), label.value().into())).collect(),
            timestamp: None,
            interval_ms: None,
            kind: MetricKind::Absolute,
            value,
        };
        values.into_iter().map(metric).collect()
    }

    /// The sum of the counters and gauges of this name that have all these labels.
    pub fn total(&self, name: &str, labels: &[(&str, &str)]) -> u64 {
        let is_wanted = |(key, _): &(Key, _)| key.name() == name && self.has(key, labels);
        let number = |(_, value)| match value {
            MetricValue::Counter { value } | MetricValue::Gauge { value } => value as u64,
            _ => 0,
        };
        self.numbers().into_iter().filter(is_wanted).map(number).sum()
    }

    /// Removes the series that have all these labels. Handles to them go on working, unseen, so
    /// call this before another component takes the same ones.
    pub fn forget(&self, labels: &[(&str, &str)]) {
        let stays = |key: &Key| !self.has(key, labels);
        self.series.retain_counters(|key, _| stays(key));
        self.series.retain_gauges(|key, _| stays(key));
        self.series.retain_histograms(|key, _| stays(key));
    }

    fn has(&self, key: &Key, labels: &[(&str, &str)]) -> bool {
        labels.iter().all(|(tag, value)| {
            key.labels()
                .any(|label| label.key() == *tag && label.value() == self.secrets.scrub(value))
        })
    }

    fn numbers(&self) -> Vec<(Key, MetricValue)> {
        let mut values = Vec::new();
        self.series.visit_counters(|key, count| {
            values.push((key.clone(), MetricValue::Counter { value: count.load(Relaxed) as f64 }));
        });
        self.series.visit_gauges(|key, bits| {
            let value = f64::from_bits(bits.load(Relaxed));
            values.push((key.clone(), MetricValue::Gauge { value }));
        });
        values
    }

    fn describe_process(&self) {
        let debug = if cfg!(debug_assertions) { "true" } else { "false" };
        let (version, arch) = (env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
        metrics::with_local_recorder(self, || {
            metrics::gauge!("uptime_seconds").set(self.started.elapsed().as_secs() as f64);
            metrics::gauge!("build_info", "version" => version, "arch" => arch, "debug" => debug)
                .set(1.0);
        });
    }

    /// Done at registration, so that two values of one secret share a series.
    fn scrub<'a>(&self, key: &'a Key) -> Cow<'a, Key> {
        if self.secrets.is_empty() {
            return Cow::Borrowed(key);
        }
        let labels = key.labels().map(|label| {
            Label::new(label.key().to_owned(), self.secrets.scrub(label.value()).into_owned())
        });
        Cow::Owned(Key::from_parts(key.name().to_owned(), labels.collect::<Vec<_>>()))
    }
}

impl std::fmt::Debug for Registry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Registry").finish_non_exhaustive()
    }
}

impl Recorder for Registry {
    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(self.series.get_or_create_counter(&self.scrub(key), Arc::clone))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(self.series.get_or_create_gauge(&self.scrub(key), Arc::clone))
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> metrics::Histogram {
        let cell = self.series.get_or_create_histogram(&self.scrub(key), Arc::clone);
        metrics::Histogram::from_arc(cell)
    }

    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
}

#[cfg(test)]
mod tests {
    use metrics::{counter, gauge, histogram, with_local_recorder};

    use super::*;

    fn named(registry: &Registry, name: &str) -> Vec<Metric> {
        registry.snapshot().into_iter().filter(|metric| metric.name == name).collect()
    }

    #[test]
    fn a_forgotten_component_loses_its_series_and_no_other_does() {
        let registry = Registry::new(Secrets::default());
        with_local_recorder(&registry, || {
            for id in ["gone", "kept"] {
                counter!("sent", "component_id" => id).increment(2);
                gauge!("held", "component_id" => id).set(5.0);
                histogram!("sizes", "component_id" => id).record(3.0);
            }
        });
        assert_eq!(registry.total("sent", &[]), 4);
        assert_eq!(registry.total("held", &[("component_id", "gone")]), 5);
        registry.forget(&[("component_id", "gone")]);
        assert_eq!(["sent", "held", "sizes"].map(|name| named(&registry, name).len()), [1; 3]);
        assert_eq!(registry.total("sent", &[("component_id", "kept")]), 2);
    }

    #[test]
    fn a_histogram_counts_in_buckets_and_reading_does_not_empty_it() {
        let registry = Registry::new(Secrets::default());
        let times = with_local_recorder(&registry, || histogram!("wait_seconds"));
        [0.5, 0.5, 99.0].into_iter().for_each(|seconds| times.record(seconds));
        registry.snapshot();
        let MetricValue::AggregatedHistogram { buckets, count, sum } =
            named(&registry, "wait_seconds").remove(0).value
        else {
            panic!("not a histogram");
        };
        let used = buckets.iter().filter(|bucket| bucket.count > 0);
        let used: Vec<_> = used.map(|bucket| (bucket.upper_limit, bucket.count)).collect();
        assert_eq!((used, count, sum), (vec![(0.5, 2), (f64::INFINITY, 1)], 3, 100.0));
    }

    #[test]
    fn a_label_shows_the_reference_for_every_value_of_a_secret() {
        let secrets = Secrets::default();
        let registry = Registry::new(secrets.clone());
        for topic in ["first-value", "second-value"] {
            secrets.insert("local.topic", topic);
            with_local_recorder(&registry, || counter!("sent", "topic" => topic).increment(1));
        }
        let [metric] = &named(&registry, "sent")[..] else { panic!("not one series") };
        assert_eq!(metric.tags["topic"].single(), Some("SECRET[local.topic]"));
        assert_eq!(registry.total("sent", &[("topic", "second-value")]), 2);
    }
}
