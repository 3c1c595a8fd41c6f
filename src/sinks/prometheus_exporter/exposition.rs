//! Prometheus's text format, version 0.0.4.

use std::collections::BTreeMap;

use vector_gcp_event::metric::MetricValue;

use super::{
    config::ExporterConfig,
    key::{Key, escape, label},
    registry::Series,
};

fn number(value: f64) -> String {
    match value {
        f64::INFINITY => "+Inf".into(),
        f64::NEG_INFINITY => "-Inf".into(),
        _ => value.to_string(),
    }
}

pub(super) fn render(all: &BTreeMap<Key, Series>, config: &ExporterConfig) -> String {
    let (mut page, mut family) = (String::new(), None);
    for (key @ Key { name, .. }, series) in all {
        if family.replace(name) != Some(name) {
            let kind = match series.value {
                MetricValue::Counter { .. } => "counter",
                MetricValue::Gauge { .. } | MetricValue::Set { .. } => "gauge",
                MetricValue::AggregatedHistogram { .. } => "histogram",
                _ => "summary",
            };
            page += &format!("# HELP {name} {}\n# TYPE {name} {kind}\n", escape(&series.help));
        }
        let time = series.timestamp.filter(|_| !config.suppress_timestamp);
        let time = time.map(|time| format!(" {}", time.timestamp_millis())).unwrap_or_default();
        Lines { page: &mut page, key, time }.write(&series.value, &config.quantiles);
    }
    page
}

/// Writes the lines of one series.
struct Lines<'a> {
    page: &'a mut String,
    key: &'a Key,
    time: String,
}

impl Lines<'_> {
    fn write(&mut self, value: &MetricValue, quantiles: &[f64]) {
        match value {
            MetricValue::Counter { value } | MetricValue::Gauge { value } => {
                self.line("", None, *value);
            }
            MetricValue::Set { values } => self.line("", None, values.len() as f64),
            MetricValue::AggregatedHistogram { buckets, count, sum } => {
                let mut below = 0.0;
                for bucket in buckets.iter().filter(|bucket| bucket.upper_limit != f64::INFINITY) {
                    below += bucket.count as f64;
                    self.line("_bucket", Some(("le", bucket.upper_limit)), below);
                }
                self.line("_bucket", Some(("le", f64::INFINITY)), *count as f64);
                self.totals(*sum, *count);
            }
            MetricValue::AggregatedSummary { quantiles, count, sum } => {
                for point in quantiles {
                    self.line("", Some(("quantile", point.quantile)), point.value);
                }
                self.totals(*sum, *count);
            }
            MetricValue::Sketch { sketch } => {
                for &quantile in quantiles {
                    let value = sketch.quantile(quantile).unwrap_or(0.0);
                    self.line("", Some(("quantile", quantile)), value);
                }
                self.totals(sketch.sum, sketch.count);
            }
            MetricValue::Distribution { .. } => {}
        }
    }

    fn totals(&mut self, sum: f64, count: u64) {
        self.line("_sum", None, sum);
        self.line("_count", None, count as f64);
    }

    fn line(&mut self, suffix: &str, extra: Option<(&str, f64)>, value: f64) {
        let Self { page, key: Key { name, labels }, time } = self;
        let replaced = extra.map(|(name, _)| format!("{name}="));
        let extra = extra.map(|(name, value)| label(name, &number(value)));
        let own =
            labels.iter().filter(|own| replaced.as_ref().is_none_or(|name| !own.starts_with(name)));
        let mut labels: Vec<_> = own.chain(&extra).map(String::as_str).collect();
        labels.sort_unstable();
        let labels =
            if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        page.push_str(&format!("{name}{suffix}{labels} {}{time}\n", number(value)));
    }
}
