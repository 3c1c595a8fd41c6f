//! The way into a sink whose acknowledgements are off.

use std::sync::Arc;

use vector_gcp_component::{Inlet, Prepared, Shutdown};
use vector_gcp_event::{Ack, Batch, Sender, Sequence};

/// Settles each batch once the sink's queue has it. Nobody can be told of a failure after that, so
/// one stops the program.
pub(crate) struct Unacknowledged {
    pub sink: Arc<dyn Inlet>,
    pub sequence: Sequence,
    pub shutdown: Shutdown,
}

impl Inlet for Unacknowledged {
    fn prepare(
        self: Arc<Self>,
        Batch { events, ack }: Batch,
        size: usize,
        prepared: &mut Prepared,
    ) {
        let shutdown = self.shutdown.clone();
        // Whatever interrupts a batch reports that itself.
        let own = Ack::with(self.sequence.clone(), Sender::Stops, move |verdict| {
            if let Some(culprit) = verdict.culprit() {
                let reason = &culprit.reason;
                shutdown.report_failure(format!(
                    "stopped because an event was not delivered: {reason}"
                ));
                shutdown.stop_program();
            }
        });
        Arc::clone(&self.sink).prepare(Batch { events, ack: own }, size, prepared);
        prepared.then(async move { ack.settle() });
    }
}
