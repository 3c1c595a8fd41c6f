//! The queue in front of a sink or a stateful transform: its memory buffer.
//!
//! Events are packed, which for a sink means encoded, before they enter, so the queue is sized in
//! real bytes and pins nothing that a source read. A component's successor inherits the queue with
//! whatever is in it, so a reload cannot reorder what one source has sent.

mod inlet;
mod parcels;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use inlet::Entrance;
pub use inlet::Packed;
pub use parcels::Parcel;
use parcels::{Generation, Parcels};
use vector_gcp_event::{Ack, Event};

use crate::{BufferConfig, Context, Inlet, Shutdown, Turn};

/// The parcels that reach a component. Dropping it gives its successor the turn; without one, what
/// is queued or still comes is `interrupted`.
pub struct Input<P> {
    parcels: Arc<Parcels<P>>,
    generation: Generation,
    shutdown: Shutdown,
    turn: Turn,
}

impl<P: Send + 'static> Input<P> {
    /// Both ends of a component's queue. `pack` runs on any worker. A transform has no `buffer`.
    pub fn open(
        context: &Context,
        buffer: Option<BufferConfig>,
        pack: impl Fn(Vec<Event>, &Ack) -> Packed<P> + Send + Sync + 'static,
    ) -> (Arc<dyn Inlet>, Self) {
        let parcels = context.inherit::<Parcels<P>>();
        let generation = parcels.join();
        let inlet = Entrance::new(Arc::clone(&parcels), generation, context, buffer, pack);
        let (shutdown, turn) = (context.shutdown.clone(), context.turn());
        (Arc::new(inlet), Self { parcels, generation, shutdown, turn })
    }

    /// Whether the components that this one replaces are done.
    pub fn has_turn(&self) -> bool {
        self.turn.has_come()
    }

    /// Waits until the components that this one replaces are done. Cancel-safe.
    pub async fn wait_for_turn(&mut self) {
        self.turn.wait().await;
    }

    /// The next parcel. `None` means that everything upstream has ended, or that the rest is for a
    /// successor. Cancel-safe.
    pub async fn recv(&mut self) -> Option<Parcel<P>> {
        self.wait_for_turn().await;
        loop {
            let changed = self.parcels.changed();
            let is_last_look = self.shutdown.is_replaced() || self.parcels.has_no_senders();
            if let parcel @ Some(_) = self.parcels.pop(self.generation) {
                return parcel;
            }
            if is_last_look {
                return None;
            }
            tokio::select! {
                biased;
                () = changed => {}
                () = self.shutdown.replaced() => {}
            }
        }
    }

    /// The next parcel, if one is waiting.
    pub fn try_recv(&mut self) -> Option<Parcel<P>> {
        self.has_turn().then(|| self.parcels.pop(self.generation)).flatten()
    }

    /// Leaves what this component could not deliver to its successor, ahead of what is queued. The
    /// successor finds all that was packed for this one [`rescued`](Parcel::is_rescued).
    pub fn hand_over(self, undelivered: Vec<(P, Ack)>) {
        self.parcels.put_back(self.generation, undelivered);
    }
}

impl<P> Drop for Input<P> {
    fn drop(&mut self) {
        self.parcels.leave();
    }
}
