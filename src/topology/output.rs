//! One output of a component, which copies each batch to all that read it.

use vector_gcp_event::Batch;

use super::channel::Inlet;
use crate::{component::Kind, config::Component, telemetry::Flow};

#[derive(Clone, Default)]
pub struct Output {
    inlets: Vec<Inlet>,
    flows: Vec<Flow>,
}

impl Output {
    pub(super) fn all_of(component: &Component) -> Vec<Self> {
        let meter = component.meter();
        let output = |port: Option<String>| {
            let sent = || meter.sent(&[("output", port.as_deref().unwrap_or("_default"))]);
            let flows = match component.kind {
                Kind::Source => vec![meter.received(), sent()],
                Kind::Transform => vec![sent()],
                // Dead letters count as discarded, so that a sink's `sent` is what it delivered.
                Kind::Sink => Vec::new(),
            };
            Self { inlets: Vec::new(), flows }
        };
        component.ports().into_iter().map(output).collect()
    }

    pub(super) fn connect(&mut self, inlet: Inlet) {
        self.inlets.push(inlet);
    }

    /// Waits until every reader has taken the batch. A reader that has stopped, or dropping this
    /// future, makes the batch's verdict `interrupted`.
    pub async fn send(&self, batch: Batch) {
        let bytes = Flow::measure(&batch.events);
        self.flows.iter().for_each(|flow| flow.add(batch.events.len(), bytes));
        let Some((last, others)) = self.inlets.split_last().filter(|_| !batch.events.is_empty())
        else {
            return batch.ack.settle();
        };
        for inlet in others {
            inlet.send(batch.clone(), bytes).await;
        }
        last.send(batch, bytes).await;
    }
}
