//! A sink's metrics, through the `metrics` facade.

use std::time::Duration;

use foldhash::HashMap;
use metrics::{Counter, Gauge, Histogram, Label, counter, gauge, histogram};

use crate::{Destination, Outcome};

/// Destinations past this many share the label `_other`.
const MAX_LABELLED_DESTINATIONS: usize = 100;

/// The labels of a sink's metrics.
#[derive(Clone, Debug, Default)]
pub struct Telemetry {
    /// On every metric.
    pub labels: Vec<Label>,
    /// If set, sent events and bytes also carry their destination's id under this label.
    pub destination_label: Option<&'static str>,
}

impl Telemetry {
    /// A counter with the sink's labels and `more`.
    pub fn counter(&self, name: &'static str, more: &[(&'static str, &str)]) -> Counter {
        counter!(name, self.labels_with(more))
    }

    /// The sink's labels and `more`.
    pub fn labels_with(&self, more: &[(&'static str, &str)]) -> Vec<Label> {
        let more = more.iter().map(|(key, value)| Label::new(*key, value.to_string()));
        self.labels.iter().cloned().chain(more).collect()
    }
}

/// Handles for the metrics of the hot path.
#[derive(Debug)]
pub(crate) struct Meter {
    telemetry: Telemetry,
    /// Keyed by the destination label's value; by `""` if there is no such label.
    sent: HashMap<Box<str>, Sent>,
    attempts: HashMap<&'static str, Counter>,
    latency: Histogram,
    records: Gauge,
    bytes: Gauge,
    parked_records: Gauge,
    oldest: Gauge,
    failing: Gauge,
}

/// What is in the sink.
pub(crate) struct Levels {
    pub records: usize,
    pub bytes: usize,
    pub parked_records: usize,
    pub oldest: Duration,
    pub is_failing: bool,
}

#[derive(Debug)]
struct Sent {
    events: Counter,
    bytes: [Counter; 2],
}

impl Meter {
    pub fn new(telemetry: Telemetry) -> Self {
        let labels = || telemetry.labels.clone();
        Self {
            sent: HashMap::default(),
            attempts: HashMap::default(),
            latency: histogram!("sink_request_duration_seconds", labels()),
            records: gauge!("sink_in_flight_records", labels()),
            bytes: gauge!("sink_in_flight_bytes", labels()),
            parked_records: gauge!("sink_parked_records", labels()),
            oldest: gauge!("sink_oldest_unsettled_seconds", labels()),
            failing: gauge!("sink_failing", labels()),
            telemetry,
        }
    }

    pub fn attempt(&mut self, status: &'static str, took: Duration) {
        let register = || self.telemetry.counter("sink_attempts_total", &[("status", status)]);
        self.attempts.entry(status).or_insert_with(register).increment(1);
        self.latency.record(took);
    }

    pub fn sent(&mut self, destination: &Destination, records: usize, bytes: usize) {
        let label = self.telemetry.destination_label;
        let id = match label.map(|_| destination.id()) {
            None => "",
            Some(id)
                if self.sent.len() < MAX_LABELLED_DESTINATIONS || self.sent.contains_key(id) =>
            {
                id
            }
            Some(_) => "_other",
        };
        if !self.sent.contains_key(id) {
            let counter =
                |name| self.telemetry.counter(name, label.map(|label| (label, id)).as_slice());
            let bytes =
                ["component_sent_event_bytes_total", "component_sent_bytes_total"].map(counter);
            self.sent
                .insert(id.into(), Sent { events: counter("component_sent_events_total"), bytes });
        }
        let sent = &self.sent[id];
        sent.events.increment(records as u64);
        sent.bytes.iter().for_each(|counter| counter.increment(bytes as u64));
    }

    /// Counts a record that leaves the sink without being delivered.
    pub fn discarded(&self, outcome: &Outcome) {
        let intentional = if outcome.failure().is_some() { "false" } else { "true" };
        self.telemetry
            .counter("component_discarded_events_total", &[("intentional", intentional)])
            .increment(1);
        if let Outcome::Skipped = outcome {
            self.telemetry.counter("sink_records_skipped_total", &[]).increment(1);
        }
        if let Outcome::Handled | Outcome::Failed(_) = outcome {
            self.error("record_failed");
        }
    }

    pub fn error(&self, error_type: &str) {
        self.telemetry
            .counter("component_errors_total", &[("stage", "sending"), ("error_type", error_type)])
            .increment(1);
    }

    pub fn levels(&self, levels: Levels) {
        self.records.set(levels.records as f64);
        self.bytes.set(levels.bytes as f64);
        self.parked_records.set(levels.parked_records as f64);
        self.oldest.set(levels.oldest);
        self.failing.set(u8::from(levels.is_failing));
    }
}
