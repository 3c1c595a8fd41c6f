//! The way into a queue: pack, wait for room, push.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use vector_gcp_event::{Ack, Batch, Event};

use super::parcels::{Generation, Parcels, Queued, Stay};
use crate::{
    BufferConfig, BufferKind, BufferMeter, Context, Flow, Inlet, Prepared, Shutdown, WhenFull,
};

/// Enough to keep both sides busy. The sinks do the real holding, under caps of their own.
const DEFAULT_BYTES: usize = 512 << 10;
/// What a parcel costs besides its load.
const PARCEL_BYTES: usize = 256;
/// Sources read in bursts far above a buffer's size, so `drop_newest` begins to drop only once the
/// sink has taken nothing for this long.
const STALL: Duration = Duration::from_millis(100);

/// What some events were packed into.
pub struct Packed<P> {
    /// What the component takes from its queue.
    pub load: P,
    /// The memory that it holds.
    pub bytes: usize,
}

pub(super) struct Entrance<P, F> {
    parcels: Arc<Parcels<P>>,
    generation: Generation,
    pack: F,
    config: BufferConfig,
    /// In events if the config has `max_events`, or else in bytes.
    capacity: usize,
    room: Arc<Semaphore>,
    is_dropping: AtomicBool,
    shutdown: Shutdown,
    received: Flow,
    meter: Option<BufferMeter>,
}

/// The queue was full, and the config says to drop.
struct Full;

impl<P, F> Entrance<P, F> {
    pub fn new(
        parcels: Arc<Parcels<P>>,
        generation: Generation,
        context: &Context,
        buffer: Option<BufferConfig>,
        pack: F,
    ) -> Self {
        // A disk buffer is behind the queue, and has the limits and the metrics.
        let buffer = buffer.filter(|buffer| buffer.kind == BufferKind::Memory);
        let config = buffer.unwrap_or_default();
        let capacity = config.max_events.or(config.max_size).map_or(DEFAULT_BYTES, usize::from);
        let capacity = capacity.min(u32::MAX as usize);
        Self {
            parcels,
            generation,
            pack,
            config,
            capacity,
            room: Arc::new(Semaphore::new(capacity)),
            is_dropping: AtomicBool::new(false),
            shutdown: context.shutdown.clone(),
            received: context.meter.received(),
            meter: buffer.map(|buffer| BufferMeter::new(&context.meter, buffer)),
        }
    }

    /// Once a reload has retired the component, the few batches that were packed for it go in
    /// without room, so that their sources are free to feed the new pipeline.
    async fn room(&self, weight: usize) -> Result<Option<OwnedSemaphorePermit>, Full> {
        // A parcel that is larger than the whole buffer waits until that is empty.
        let room = Arc::clone(&self.room).acquire_many_owned(weight.min(self.capacity) as u32);
        let wait = async {
            tokio::select! {
                biased;
                room = room => room.ok(),
                () = self.shutdown.retired() => None,
            }
        };
        if self.config.when_full == WhenFull::Block {
            return Ok(wait.await);
        }
        let patience = if self.is_dropping.load(Relaxed) { Duration::ZERO } else { STALL };
        let room = tokio::time::timeout(patience, wait).await;
        self.is_dropping.store(room.is_err(), Relaxed);
        room.map_err(|_| Full)
    }
}

impl<P, F> Inlet for Entrance<P, F>
where
    P: Send + 'static,
    F: Fn(Vec<Event>, &Ack) -> Packed<P> + Send + Sync + 'static,
{
    fn prepare(self: Arc<Self>, batch: Batch, size: usize, prepared: &mut Prepared) {
        let (events, ack) = (batch.events.len(), batch.ack);
        let Packed { load, bytes } = (self.pack)(batch.events, &ack);
        let weight = if self.config.max_events.is_some() { events } else { bytes + PARCEL_BYTES };
        prepared.then(async move {
            let (received, meter) = (self.received.clone(), self.meter.clone());
            let Ok(_room) = self.room(weight).await else {
                received.add(events, size);
                meter.iter().for_each(|meter| meter.dropped(events, bytes));
                return ack.settle();
            };
            meter.iter().for_each(|meter| meter.entered(events, bytes));
            let _stay = Some(Stay { events, size, bytes, received, meter, _room });
            self.parcels.push(Queued { load, ack, generation: self.generation, _stay });
        });
    }
}

impl<P, F> Drop for Entrance<P, F> {
    fn drop(&mut self) {
        self.parcels.hang_up();
    }
}
