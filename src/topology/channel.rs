//! The bounded queue in front of a transform or a sink: its memory buffer.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use vector_gcp_event::{Batch, Event};

use crate::{
    component::Kind,
    config::{BufferConfig, BufferKind, Component, WhenFull},
    telemetry::{BufferMeter, Flow},
};

/// Enough to keep both sides busy. The sinks do the real holding, under caps in bytes.
const DEFAULT_BATCHES: usize = 2;

/// Sources read in bursts far above `max_events`, so `drop_newest` begins to drop only once the
/// sink has taken nothing for this long.
const STALL: Duration = Duration::from_millis(100);

struct Queued {
    batch: Batch,
    bytes: usize,
    _room: OwnedSemaphorePermit,
}

#[derive(Clone)]
pub(super) struct Inlet {
    sender: mpsc::Sender<Queued>,
    shared: Arc<Shared>,
}

/// The batches that reach a transform or a sink.
pub struct Input {
    receiver: mpsc::Receiver<Queued>,
    shared: Arc<Shared>,
}

struct Shared {
    config: BufferConfig,
    capacity: usize,
    room: Arc<Semaphore>,
    is_dropping: AtomicBool,
    received: Option<Flow>,
    meter: Option<BufferMeter>,
}

pub(super) fn open(component: &Component) -> (Inlet, Input) {
    let (meter, buffer) = (component.meter(), component.sink.buffer);
    let received = (component.kind != Kind::Source).then(|| meter.received());
    if component.kind == Kind::Sink && buffer.kind == BufferKind::Memory {
        with(buffer, received, Some(BufferMeter::new(&meter, buffer)))
    } else {
        with(BufferConfig::default(), received, None)
    }
}

pub(super) fn unmetered() -> (Inlet, Input) {
    with(BufferConfig::default(), None, None)
}

fn with(
    config: BufferConfig,
    received: Option<Flow>,
    meter: Option<BufferMeter>,
) -> (Inlet, Input) {
    let capacity = config
        .max_events
        .or(config.max_size)
        .map_or(DEFAULT_BATCHES, usize::from)
        .min(u32::MAX as usize);
    let room = Arc::new(Semaphore::new(capacity));
    let shared = Arc::new(Shared {
        config,
        capacity,
        room,
        is_dropping: AtomicBool::new(false),
        received,
        meter,
    });
    let (sender, receiver) = mpsc::channel(capacity);
    (Inlet { sender, shared: Arc::clone(&shared) }, Input { receiver, shared })
}

impl Inlet {
    pub async fn send(&self, batch: Batch, bytes: usize) {
        let Shared { config, capacity, room, is_dropping, meter, .. } = &*self.shared;
        let weight = match (config.max_events, config.max_size) {
            (Some(_), _) => batch.events.len(),
            (_, Some(_)) => batch.events.iter().map(Event::estimated_size).sum(),
            _ => 1,
        };
        // A batch larger than the whole buffer waits until it is empty.
        let acquire = Arc::clone(room).acquire_many_owned(weight.min(*capacity) as u32);
        let acquired = match config.when_full {
            WhenFull::Block => acquire.await,
            WhenFull::DropNewest => {
                let patience = if is_dropping.load(Relaxed) { Duration::ZERO } else { STALL };
                let acquired = tokio::time::timeout(patience, acquire).await;
                is_dropping.store(acquired.is_err(), Relaxed);
                let Ok(acquired) = acquired else {
                    meter.iter().for_each(|meter| meter.dropped(batch.events.len(), bytes));
                    return batch.ack.settle();
                };
                acquired
            }
        };
        // Either error means that the reader has stopped, and dropping the batch says so.
        if let Ok(_room) = acquired {
            meter.iter().for_each(|meter| meter.entered(batch.events.len(), bytes));
            self.sender.send(Queued { batch, bytes, _room }).await.ok();
        }
    }
}

impl Input {
    /// The next batch, or `None` once everything upstream has ended. Cancel-safe.
    pub async fn recv(&mut self) -> Option<Batch> {
        let queued = self.receiver.recv().await?;
        Some(self.take(queued))
    }

    /// The next batch, if one is waiting.
    pub fn try_recv(&mut self) -> Option<Batch> {
        let queued = self.receiver.try_recv().ok()?;
        Some(self.take(queued))
    }

    fn take(&self, Queued { batch, bytes, .. }: Queued) -> Batch {
        self.shared.received.iter().for_each(|flow| flow.add(batch.events.len(), bytes));
        self.shared.meter.iter().for_each(|meter| meter.left(batch.events.len(), bytes));
        batch
    }
}

impl Drop for Input {
    fn drop(&mut self) {
        self.shared.room.close();
    }
}
