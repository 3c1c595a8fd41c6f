//! The present value of every series, within a cap on memory.

use std::{collections::BTreeMap, iter::zip, sync::Arc, time::Duration};

use chrono::{DateTime, Utc};
use tokio::time::Instant;
use vector_gcp_event::metric::{Bucket, Metric, MetricKind, MetricValue, Sample, Sketch};

use super::{config::ExporterConfig, key::Key};

/// Past this, which is about 150,000 ordinary series, no series is added and no set grows.
const MAX_BYTES: usize = 64 << 20;
const SERIES_BYTES: usize = 256;
/// What a bucket, a bin or a set's member is taken to cost.
const PART_BYTES: usize = 32;
const SWEEP_PERIOD: Duration = Duration::from_secs(1);

pub struct Series {
    /// Its name without the namespace.
    pub help: String,
    /// Never a distribution.
    pub value: MetricValue,
    pub timestamp: Option<DateTime<Utc>>,
    updated: Instant,
}

pub struct Registry {
    config: Arc<ExporterConfig>,
    series: BTreeMap<Key, Series>,
    /// Counted afresh by every sweep, and only added to in between.
    bytes: usize,
    swept: Instant,
}

impl Registry {
    pub(super) fn new(config: Arc<ExporterConfig>) -> Self {
        Self { config, series: BTreeMap::new(), bytes: 0, swept: Instant::now() }
    }

    /// Returns how many of the metrics there was room for.
    pub fn record(&mut self, metrics: &[&Metric], now: Instant) -> usize {
        if now.duration_since(self.swept) >= SWEEP_PERIOD {
            self.sweep(now);
        }
        metrics.iter().filter(|metric| self.update(metric, now)).count()
    }

    /// The series that have not expired, in order.
    pub fn live(&mut self, now: Instant) -> &BTreeMap<Key, Series> {
        self.sweep(now);
        &self.series
    }

    fn sweep(&mut self, now: Instant) {
        let lifetime = self.config.flush_period_secs.get();
        self.series.retain(|_, series| now.duration_since(series.updated) <= lifetime);
        self.bytes =
            self.series.iter().map(|(key, series)| key.bytes() + bytes(&series.value)).sum();
        self.swept = now;
    }

    fn update(&mut self, metric: &Metric, updated: Instant) -> bool {
        let key = Key::of(metric, self.config.default_namespace.as_deref());
        let value = match &metric.value {
            MetricValue::Distribution { samples, .. } => self.aggregate(samples),
            other => other.clone(),
        };
        let is_new = !self.series.contains_key(&key);
        if is_new || matches!(value, MetricValue::Set { .. }) {
            if self.bytes >= MAX_BYTES {
                return false;
            }
            self.bytes += bytes(&value) + if is_new { key.bytes() } else { 0 };
        }
        let timestamp = metric.timestamp;
        if let Some(series) = self.series.get_mut(&key) {
            if metric.kind == MetricKind::Absolute || !add(&mut series.value, &value) {
                series.value = value;
            }
            (series.timestamp, series.updated) = (timestamp, updated);
        } else {
            self.series
                .insert(key, Series { help: metric.name.clone(), value, timestamp, updated });
        }
        true
    }

    fn aggregate(&self, samples: &[Sample]) -> MetricValue {
        if self.config.distributions_as_summaries {
            let mut sketch = Sketch::default();
            samples.iter().for_each(|one| sketch.merge(&Sketch::of(one.value, one.rate.into())));
            return MetricValue::Sketch { sketch };
        }
        let empty = |&upper_limit| Bucket { upper_limit, count: 0 };
        let mut buckets: Vec<_> = self.config.buckets.iter().map(empty).collect();
        let (mut count, mut sum) = (0, 0.0);
        for &Sample { value, rate } in samples {
            if let Some(bucket) = buckets.iter_mut().find(|bucket| value <= bucket.upper_limit) {
                bucket.count += u64::from(rate);
            }
            (count, sum) = (count + u64::from(rate), sum + value * f64::from(rate));
        }
        MetricValue::AggregatedHistogram { buckets, count, sum }
    }
}

impl Key {
    fn bytes(&self) -> usize {
        let labels = self.labels.iter().map(|label| label.len() + PART_BYTES);
        SERIES_BYTES + self.name.len() + labels.sum::<usize>()
    }
}

fn bytes(value: &MetricValue) -> usize {
    match value {
        MetricValue::Set { values } => values.iter().map(|text| text.len() + PART_BYTES).sum(),
        MetricValue::AggregatedHistogram { buckets, .. } => buckets.len() * PART_BYTES,
        MetricValue::AggregatedSummary { quantiles, .. } => quantiles.len() * PART_BYTES,
        MetricValue::Sketch { sketch } => sketch.bins.len() * PART_BYTES,
        _ => 0,
    }
}

/// Adds an increment to a total, unless they are of different shapes.
fn add(total: &mut MetricValue, increment: &MetricValue) -> bool {
    use MetricValue::{AggregatedHistogram, Counter, Gauge, Set, Sketch};
    match (total, increment) {
        (Counter { value }, Counter { value: more }) | (Gauge { value }, Gauge { value: more }) => {
            *value += more;
        }
        (Set { values }, Set { values: more }) => values.extend(more.iter().cloned()),
        (Sketch { sketch }, Sketch { sketch: more }) => sketch.merge(more),
        (
            AggregatedHistogram { buckets, count, sum },
            AggregatedHistogram { buckets: more, count: more_count, sum: more_sum },
        ) if buckets
            .iter()
            .map(|one| one.upper_limit)
            .eq(more.iter().map(|one| one.upper_limit)) =>
        {
            zip(buckets, more)
                .for_each(|(one, more)| one.count = one.count.saturating_add(more.count));
            (*count, *sum) = (count.saturating_add(*more_count), *sum + more_sum);
        }
        _ => return false,
    }
    true
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{super::exposition, *};

    fn metric(name: &str, mut fields: Value) -> Metric {
        (fields["name"], fields["kind"]) = (name.into(), "incremental".into());
        serde_json::from_value(fields).unwrap()
    }

    /// The page after each metric has been recorded twice.
    fn page(config: Value, metrics: &[Metric]) -> String {
        let config: Arc<ExporterConfig> = Arc::new(serde_json::from_value(config).unwrap());
        let (mut registry, now) = (Registry::new(Arc::clone(&config)), Instant::now());
        registry.record(&Vec::from_iter(metrics.iter().chain(metrics)), now);
        exposition::render(registry.live(now), &config)
    }

    #[test]
    fn increments_add_up_and_no_name_or_tag_can_break_the_page() {
        let counter = json!({"tags": {"1a.b": "x\"\n\\"}, "counter": {"value": 1.5}, "timestamp": "1970-01-01T00:00:01Z"});
        let set = json!({"set": {"values": ["a", "b"]}});
        assert_eq!(
            page(json!({"default_namespace": "ns"}), &[metric("a\nb", counter), metric("c", set)]),
            "# HELP ns_a_b a\\nb\n# TYPE ns_a_b counter\nns_a_b{_1a_b=\"x\\\"\\n\\\\\"} 3 1000\n\
             # HELP ns_c c\n# TYPE ns_c gauge\nns_c 2\n"
        );
    }

    #[test]
    fn a_distribution_becomes_a_histogram_or_a_summary() {
        let samples =
            json!([{"value": 1, "rate": 2}, {"value": 2, "rate": 1}, {"value": 9, "rate": 1}]);
        let sent =
            [metric("d", json!({"distribution": {"samples": samples, "statistic": "summary"}}))];
        assert_eq!(
            page(json!({"buckets": [1, 5]}), &sent),
            "# HELP d d\n# TYPE d histogram\nd_bucket{le=\"1\"} 4\nd_bucket{le=\"5\"} 6\n\
             d_bucket{le=\"+Inf\"} 8\nd_sum 26\nd_count 8\n"
        );
        assert_eq!(
            page(json!({"distributions_as_summaries": true, "quantiles": [1]}), &sent),
            "# HELP d d\n# TYPE d summary\nd{quantile=\"1\"} 9\nd_sum 26\nd_count 8\n"
        );
    }

    #[test]
    fn new_series_wait_for_old_ones_to_expire() {
        let (mut registry, now) = (Registry::new(Arc::default()), Instant::now());
        let gauge = |name: &str| metric(name, json!({"gauge": {"value": 1}}));
        let (old, huge, new) = (gauge("old"), gauge(&"h".repeat(MAX_BYTES)), gauge("new"));
        assert_eq!(registry.record(&[&old, &huge, &new, &old], now), 3);
        let later = now + Duration::from_secs(61);
        assert_eq!(registry.record(&[&new], later), 1);
        assert_eq!(registry.live(later).len(), 1);
    }
}
