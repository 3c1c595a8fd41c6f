//! The metrics of a sink's buffer, in memory or on disk.

use metrics::Gauge;

use super::{Flow, Meter};
use crate::config::BufferConfig;

#[derive(Clone, Debug)]
pub struct BufferMeter {
    id: String,
    received: Flow,
    sent: Flow,
    discarded: Flow,
    /// Vector has two names for each.
    events: [Gauge; 2],
    bytes: [Gauge; 2],
}

impl BufferMeter {
    pub fn new(meter: &Meter, config: BufferConfig) -> Self {
        let labels = [("buffer_id", meter.id()), ("stage", "0"), ("intentional", "true")];
        let gauges = |names: [&'static str; 2]| names.map(|name| meter.gauge(name, &labels[..2]));
        let limits = [
            (config.max_events, ["buffer_max_size_events", "buffer_max_event_size"]),
            (config.max_size, ["buffer_max_size_bytes", "buffer_max_byte_size"]),
        ];
        for (limit, names) in limits {
            limit.into_iter().for_each(|limit| {
                gauges(names).iter().for_each(|gauge| gauge.set(limit.get() as f64))
            });
        }
        Self {
            id: meter.id().into(),
            received: meter.flow(
                "buffer_received_events_total",
                "buffer_received_bytes_total",
                &labels[..2],
            ),
            sent: meter.flow("buffer_sent_events_total", "buffer_sent_bytes_total", &labels[..2]),
            discarded: meter.flow(
                "buffer_discarded_events_total",
                "buffer_discarded_bytes_total",
                &labels,
            ),
            events: gauges(["buffer_size_events", "buffer_events"]),
            bytes: gauges(["buffer_size_bytes", "buffer_byte_size"]),
        }
    }

    /// Sets what the buffer holds.
    pub fn holds(&self, events: u64, bytes: u64) {
        self.events.iter().for_each(|gauge| gauge.set(events as f64));
        self.bytes.iter().for_each(|gauge| gauge.set(bytes as f64));
    }

    pub fn entered(&self, events: usize, bytes: usize) {
        self.received.add(events, bytes);
        self.grow(events as f64, bytes as f64);
    }

    pub fn left(&self, events: usize, bytes: usize) {
        self.sent.add(events, bytes);
        self.grow(-(events as f64), -(bytes as f64));
    }

    pub fn dropped(&self, events: usize, bytes: usize) {
        tracing::warn!(
            "the buffer of `{}` is full: dropped {events} events, as `when_full` says",
            self.id
        );
        self.received.add(events, bytes);
        self.discarded.add(events, bytes);
    }

    fn grow(&self, events: f64, bytes: f64) {
        self.events.iter().for_each(|gauge| gauge.increment(events));
        self.bytes.iter().for_each(|gauge| gauge.increment(bytes));
    }
}
