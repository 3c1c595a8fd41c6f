//! What a queue holds, and who is at its two ends.

use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard, PoisonError},
};

use tokio::sync::{Notify, OwnedSemaphorePermit, futures::Notified};
use vector_gcp_event::Ack;

use crate::{BufferMeter, Flow};

/// Packed events, as a component takes them from its queue.
pub struct Parcel<P> {
    /// What they were packed into.
    pub load: P,
    /// To be settled once they are accounted for.
    pub ack: Ack,
    /// They were packed for a predecessor that could not deliver, so its config may have been wrong.
    pub is_rescued: bool,
}

/// Which of the components that have had a queue something belongs to. Successors are greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Generation(u64);

pub(super) struct Queued<P> {
    pub load: P,
    pub ack: Ack,
    pub generation: Generation,
    /// Counted when it is dropped. A parcel that was put back has been counted already.
    pub _stay: Option<Stay>,
}

/// A parcel's time in the queue.
pub(super) struct Stay {
    pub events: usize,
    pub size: usize,
    pub bytes: usize,
    pub received: Flow,
    pub meter: Option<BufferMeter>,
    pub _room: Option<OwnedSemaphorePermit>,
}

impl Drop for Stay {
    fn drop(&mut self) {
        self.received.add(self.events, self.size);
        self.meter.iter().for_each(|meter| meter.left(self.events, self.bytes));
    }
}

/// Bounded by the room that each inlet takes before it pushes.
pub(super) struct Parcels<P> {
    state: Mutex<State<P>>,
    changed: Notify,
}

struct State<P> {
    queued: VecDeque<Queued<P>>,
    senders: usize,
    readers: usize,
    newest: Generation,
    /// The latest generation that gave up on its parcels.
    given_up: Generation,
}

impl<P> Default for Parcels<P> {
    fn default() -> Self {
        let (queued, none) = (VecDeque::new(), Generation::default());
        let state = State { queued, senders: 0, readers: 0, newest: none, given_up: none };
        Self { state: Mutex::new(state), changed: Notify::new() }
    }
}

impl<P> Parcels<P> {
    /// Counts a new sender and a new reader.
    pub fn join(&self) -> Generation {
        let mut state = self.lock();
        state.senders += 1;
        state.readers += 1;
        state.newest.0 += 1;
        state.newest
    }

    /// A reader has gone.
    pub fn leave(&self) {
        let mut state = self.lock();
        state.readers -= 1;
        let unread = (state.readers == 0).then(|| std::mem::take(&mut state.queued));
        // Verdicts call back, which must not happen under the lock.
        drop((state, unread));
    }

    /// A sender has gone.
    pub fn hang_up(&self) {
        self.lock().senders -= 1;
        self.changed.notify_waiters();
    }

    pub fn has_no_senders(&self) -> bool {
        self.lock().senders == 0
    }

    /// Resolves at the first change after this call.
    pub fn changed(&self) -> Notified<'_> {
        self.changed.notified()
    }

    pub fn push(&self, parcel: Queued<P>) {
        let mut state = self.lock();
        if state.readers > 0 {
            state.queued.push_back(parcel);
        }
        drop(state);
        self.changed.notify_waiters();
    }

    /// The first parcel, unless it was packed for a successor of `reader`.
    pub fn pop(&self, reader: Generation) -> Option<Parcel<P>> {
        let mut state = self.lock();
        let Queued { load, ack, generation, .. } =
            state.queued.pop_front_if(|parcel| parcel.generation <= reader)?;
        Some(Parcel { load, ack, is_rescued: generation <= state.given_up })
    }

    pub fn put_back(&self, generation: Generation, parcels: Vec<(P, Ack)>) {
        let mut state = self.lock();
        state.given_up = generation;
        for (load, ack) in parcels.into_iter().rev() {
            state.queued.push_front(Queued { load, ack, generation, _stay: None });
        }
    }

    fn lock(&self) -> MutexGuard<'_, State<P>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
