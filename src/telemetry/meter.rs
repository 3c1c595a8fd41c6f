//! One component's metrics, under Vector's names.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use metrics::{Counter, Gauge, Histogram, Label, gauge, histogram};
use vector_gcp_event::Event;
use vector_gcp_sink::Telemetry;

use crate::component::Kind;

/// Sizing events takes a walk over each, so it waits until somebody reads the metrics.
static COUNTS_BYTES: AtomicBool = AtomicBool::new(false);

pub fn count_event_bytes() {
    COUNTS_BYTES.store(true, Relaxed);
}

/// Makes metrics that carry a component's id, kind and type.
#[derive(Clone, Debug)]
pub struct Meter {
    id: String,
    telemetry: Telemetry,
}

/// Counts the events that pass one point, and their size.
#[derive(Clone, Debug)]
pub struct Flow {
    events: Counter,
    bytes: Counter,
    batch_sizes: Option<Histogram>,
}

impl Meter {
    pub fn new(id: &str, kind: Kind, type_name: &'static str) -> Self {
        let labels =
            [("component_id", id), ("component_kind", kind.name()), ("component_type", type_name)];
        let labels = labels.map(|(name, value)| Label::new(name, value.to_owned())).into();
        Self { id: id.into(), telemetry: Telemetry { labels, destination_label: None } }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn labels(&self) -> Vec<Label> {
        self.telemetry.labels.clone()
    }

    /// Looks a counter up; keep the result if it is used for every batch.
    pub fn counter(&self, name: &'static str, more: &[(&'static str, &str)]) -> Counter {
        self.telemetry.counter(name, more)
    }

    pub fn gauge(&self, name: &'static str, more: &[(&'static str, &str)]) -> Gauge {
        gauge!(name, self.telemetry.labels_with(more))
    }

    pub fn flow(
        &self,
        events: &'static str,
        bytes: &'static str,
        more: &[(&'static str, &str)],
    ) -> Flow {
        Flow {
            events: self.counter(events, more),
            bytes: self.counter(bytes, more),
            batch_sizes: None,
        }
    }

    pub fn received(&self) -> Flow {
        let flow = self.flow(
            "component_received_events_total",
            "component_received_event_bytes_total",
            &[],
        );
        Flow {
            batch_sizes: Some(histogram!("component_received_events_count", self.labels())),
            ..flow
        }
    }

    pub fn sent(&self, more: &[(&'static str, &str)]) -> Flow {
        self.flow("component_sent_events_total", "component_sent_event_bytes_total", more)
    }

    /// The raw bytes that a source reads.
    pub fn received_bytes(&self, protocol: &str) -> Counter {
        self.counter("component_received_bytes_total", &[("protocol", protocol)])
    }

    /// Counts events that go no further. It is `intentional` if the config asks for that.
    pub fn discard(&self, events: usize, intentional: bool) {
        if events > 0 {
            self.counter(
                "component_discarded_events_total",
                &[("intentional", &intentional.to_string())],
            )
            .increment(events as u64);
        }
    }

    pub fn error(&self, stage: &str, error_type: &str) {
        self.counter("component_errors_total", &[("stage", stage), ("error_type", error_type)])
            .increment(1);
    }
}

impl Flow {
    /// The events' estimated size as JSON, or 0 while nobody reads metrics.
    pub fn measure(events: &[Event]) -> usize {
        if COUNTS_BYTES.load(Relaxed) { events.iter().map(Event::estimated_size).sum() } else { 0 }
    }

    pub fn add(&self, events: usize, bytes: usize) {
        self.events.increment(events as u64);
        self.bytes.increment(bytes as u64);
        self.batch_sizes.iter().for_each(|sizes| sizes.record(events as f64));
    }
}
