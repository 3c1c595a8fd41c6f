//! What becomes of the events that `dedupe` passed on, and so of their duplicates.
//!
//! A duplicate of an unsettled event is left out, but is not acknowledged until that event is. If
//! anything in that batch fails, the duplicate's sender is asked to send it again. By then the
//! verdict is known, and the retry passes if its original is among the failed.

use std::sync::{
    Arc, Mutex, MutexGuard, PoisonError,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use vector_gcp_event::{Ack, Debts, EventFailure, Fault, Position, Verdict};

/// With this much waiting, further duplicates of unsettled events go on, and so slow their source.
const MAX_WAITING_BYTES: usize = 64 << 20;

/// The bytes of all the debts of one transform's flights.
#[derive(Clone, Default)]
pub struct Waiting(Arc<AtomicUsize>);

/// One batch that was passed on.
pub struct Flight {
    state: Mutex<State>,
    waiting: Waiting,
}

enum State {
    Unsettled { ack: Ack, duplicates: Debts },
    Settled(Verdict),
}

impl Flight {
    /// The flight of the events that `ack` stands for, and the acknowledgement to send with them.
    pub fn begin(ack: &Ack, waiting: &Waiting) -> (Arc<Self>, Ack) {
        let state = State::Unsettled { ack: ack.clone(), duplicates: Debts::default() };
        let flight = Arc::new(Self { state: Mutex::new(state), waiting: waiting.clone() });
        let ending = Arc::clone(&flight);
        (
            flight,
            Ack::with(ack.sequence().clone(), ack.sender(), move |verdict| ending.end(verdict)),
        )
    }

    /// Whether its event at `original` makes it needless to send another, at `position` of `ack`.
    pub fn stands_in(&self, original: Position, (ack, position): (&Ack, Position)) -> bool {
        match &mut *self.state() {
            State::Settled(verdict) => {
                !verdict.interrupted && verdict.failure_at(original).is_none()
            }
            // One verdict covers both.
            State::Unsettled { ack: own, .. } if own.is_of_batch(ack) => true,
            // A stream must not be stopped by a failure that only a client would have been told of.
            State::Unsettled { ack: own, .. }
                if own.sender().is_waiting() && !ack.sender().is_waiting() =>
            {
                false
            }
            State::Unsettled { .. } if self.waiting.0.load(Relaxed) > MAX_WAITING_BYTES => false,
            State::Unsettled { duplicates, .. } => {
                let before = duplicates.bytes();
                duplicates.add(ack, position);
                self.waiting.0.fetch_add(duplicates.bytes() - before, Relaxed);
                true
            }
        }
    }

    /// The verdict is recorded before any sender hears it, and so before any retry.
    fn end(&self, verdict: Verdict) {
        let state = std::mem::replace(&mut *self.state(), State::Settled(verdict.clone()));
        let State::Unsettled { ack, duplicates } = state else { return };
        self.waiting.0.fetch_sub(duplicates.bytes(), Relaxed);
        ack.settle_as(&verdict);
        if !verdict.interrupted {
            let again = verdict.failures().next().map(|first| EventFailure {
                fault: Fault::Duplicate,
                reason: Fault::Duplicate.to_string(),
                position: first.position,
            });
            duplicates.settle(again.as_ref());
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
