//! A stateless transform as a step of its source's job.

use std::sync::Arc;

use tracing::Span;
use vector_gcp_component::{Flow, Inlet, Meter, Output, Prepared, Transform};
use vector_gcp_event::Batch;

use crate::Component;

/// A transform passes on this many events at a time, so that what it built is still in the CPU's
/// cache when it is encoded and freed.
const SLICE: usize = 64;

pub(crate) struct Stage {
    transform: Arc<dyn Transform>,
    outputs: Vec<Output>,
    meter: Meter,
    received: Flow,
    span: Span,
}

impl Stage {
    pub fn new(component: &Component, transform: Arc<dyn Transform>, outputs: Vec<Output>) -> Self {
        let meter = component.meter();
        Self { transform, outputs, received: meter.received(), meter, span: component.span() }
    }
}

impl Inlet for Stage {
    fn prepare(
        self: Arc<Self>,
        Batch { events, ack }: Batch,
        size: usize,
        prepared: &mut Prepared,
    ) {
        self.received.add(events.len(), size);
        let mut rest = events.into_iter();
        while rest.len() > 0 {
            let (slice, mut results) =
                (rest.by_ref().take(SLICE).collect(), vec![Vec::new(); self.outputs.len()]);
            self.span.in_scope(|| self.transform.apply(slice, &mut results, &self.meter));
            for (output, events) in self.outputs.iter().zip(results) {
                if !events.is_empty() {
                    output.prepare(Batch { events, ack: ack.clone() }, prepared);
                }
            }
        }
        ack.settle();
    }
}
