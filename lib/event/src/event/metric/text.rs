//! The form of a metric that the `text` codec writes.

use std::fmt;

use super::{Metric, MetricKind, MetricValue, Statistic};

/// A name, quoted unless it has only letters, digits and underscores.
fn word(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_plain { text.to_owned() } else { format!("{text:?}") }
}

fn list(items: impl IntoIterator<Item = String>, separator: &str) -> String {
    Vec::from_iter(items).join(separator)
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(timestamp) = self.timestamp {
            write!(f, "{timestamp:?} ")?;
        }
        if let Some(namespace) = &self.namespace {
            write!(f, "{}_", word(namespace))?;
        }
        let tags = self.tags.iter().flat_map(|(name, values)| {
            values.0.iter().map(|value| match value {
                Some(value) => format!("{}={value:?}", word(name)),
                None => word(name),
            })
        });
        let sign = if self.kind == MetricKind::Absolute { '=' } else { '+' };
        write!(f, "{}{{{}}} {sign} {}", word(&self.name), list(tags, ","), self.value)
    }
}

impl fmt::Display for MetricValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Counter { value } | Self::Gauge { value } => write!(f, "{value}"),
            Self::Set { values } => f.write_str(&list(values.iter().map(|value| word(value)), " ")),
            Self::Distribution { samples, statistic } => {
                let statistic =
                    if *statistic == Statistic::Summary { "summary" } else { "histogram" };
                let samples =
                    samples.iter().map(|sample| format!("{}@{}", sample.rate, sample.value));
                write!(f, "{statistic} {}", list(samples, " "))
            }
            Self::AggregatedHistogram { buckets, count, sum } => {
                let buckets =
                    buckets.iter().map(|bucket| format!("{}@{}", bucket.count, bucket.upper_limit));
                write!(f, "count={count} sum={sum} {}", list(buckets, " "))
            }
            Self::AggregatedSummary { quantiles, count, sum } => {
                let quantiles =
                    quantiles.iter().map(|point| format!("{}@{}", point.quantile, point.value));
                write!(f, "count={count} sum={sum} {}", list(quantiles, " "))
            }
            Self::Sketch { sketch } => {
                let [sum, min, max, avg] = [sketch.sum, sketch.min, sketch.max, sketch.avg]
                    .map(|figure| (sketch.count > 0).then_some(figure));
                write!(
                    f,
                    "count={} sum={sum:?} min={min:?} max={max:?} avg={avg:?}",
                    sketch.count
                )?;
                [50, 75, 90, 99].into_iter().try_for_each(|percent| {
                    write!(f, " {percent}={:?}", sketch.quantile(f64::from(percent) / 100.0))
                })
            }
        }
    }
}
