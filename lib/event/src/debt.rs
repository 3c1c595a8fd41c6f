//! Lets a transform keep an event, which is then not acknowledged until what was made from it is.

use crate::{Ack, Batch, Event, EventFailure, Position, Sender};

/// The promise to account for one event. Dropping it interrupts the event's batch.
#[derive(Debug)]
pub struct Debt {
    ack: Ack,
    position: Position,
}

impl Debt {
    /// The debt for one of the events that `ack` stands for.
    pub fn new(ack: &Ack, event: &Event) -> Self {
        Self { ack: ack.clone(), position: event.position() }
    }

    /// Declares that the event is meant to go no further.
    pub fn cancel(self) {
        self.ack.settle();
    }
}

impl Batch {
    /// A batch of events, each with the debts of those it was made from, which get its verdict.
    pub fn paying(made: impl IntoIterator<Item = (Event, Vec<Debt>)>) -> Self {
        let place =
            |((event, debts), index): ((Event, _), u32)| (event.at(Position::nth(index)), debts);
        let (events, debts): (Vec<_>, Vec<Vec<Debt>>) =
            made.into_iter().zip(0..).map(place).unzip();
        let acks = || debts.iter().flatten().map(|debt| &debt.ack);
        let sequence = acks().next().map(|ack| ack.sequence().clone()).unwrap_or_default();
        let senders = acks().map(Ack::sender);
        let sender = senders.reduce(|all, one| if all == one { all } else { Sender::Stops });
        let ack = Ack::with(sequence, sender.unwrap_or(Sender::Stops), move |verdict| {
            for (debts, index) in debts.into_iter().zip(0..).filter(|_| !verdict.interrupted) {
                for Debt { ack, position } in debts {
                    if let Some(failure) = verdict.failure_at(Position::nth(index)) {
                        ack.fail(EventFailure { position, ..failure.clone() });
                    }
                    ack.settle();
                }
            }
        });
        Self { events, ack }
    }
}

#[cfg(test)]
mod tests {
    use std::{
        pin::Pin,
        task::{Context, Poll, Waker},
    };

    use super::*;
    use crate::{Fault, PendingVerdict, Verdict};

    fn now(pending: &mut PendingVerdict) -> Poll<Verdict> {
        Pin::new(pending).poll(&mut Context::from_waker(Waker::noop()))
    }

    /// The debt for the event at index 7 of a batch whose other events are settled.
    fn debt() -> (Vec<Debt>, PendingVerdict) {
        let (ack, verdict) = Ack::new(Sender::Told);
        let debt = Debt::new(&ack, &Event::log(true.into()).at(Position::nth(7)));
        ack.settle();
        (vec![debt], verdict)
    }

    #[test]
    fn a_kept_event_gets_the_verdict_on_what_was_made_from_it() {
        let ((sound, mut first), (unsound, mut second)) = (debt(), debt());
        let made = Batch::paying([sound, unsound].map(|debts| (Event::log(true.into()), debts)));
        assert!(now(&mut first).is_pending());

        let failure =
            |position| EventFailure { position, fault: Fault::Rejected, reason: "".into() };
        made.ack.fail(failure(made.events[1].position()));
        made.ack.settle();
        assert_eq!(now(&mut first).map(|verdict| verdict.is_delivered()), Poll::Ready(true));
        let culprit = now(&mut second).map(|verdict| verdict.culprit().cloned());
        assert_eq!(culprit, Poll::Ready(Some(failure(Position::nth(7)))));
    }

    #[test]
    fn an_interruption_reaches_it_too() {
        let (debts, mut verdict) = debt();
        drop(Batch::paying([(Event::log(true.into()), debts)]));
        assert_eq!(now(&mut verdict).map(|verdict| verdict.interrupted), Poll::Ready(true));
    }
}
