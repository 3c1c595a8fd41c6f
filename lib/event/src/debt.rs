//! Lets a transform keep events, which are then not acknowledged until what was made from them is.

use crate::{Ack, Batch, Event, EventFailure, Position, Sender, Sequence};

/// After so many debts, each further batch has one debt, which names only its first events.
const EXACT: usize = 4096;

/// The promise to account for some events, which share one fate. Dropping it interrupts their
/// batches. It grows with the number of batches, and not with the number of events.
#[derive(Debug, Default)]
pub struct Debts(Vec<Debt>);

/// Neighbours in one batch, which have a line each or are all on one.
#[derive(Debug)]
struct Debt {
    ack: Ack,
    first: Position,
    last: Position,
    /// It also stands for later events of the batch, so a failure leaves all of that in doubt.
    has_unnamed: bool,
}

impl Debts {
    /// Adds the event at `position` among those that `ack` stands for.
    pub fn add(&mut self, ack: &Ack, position: Position) {
        let is_exact = self.0.len() < EXACT;
        match self.0.last_mut().filter(|debt| debt.ack.is_of_batch(ack)) {
            Some(debt) if debt.is_continued_by(position) => debt.last = position,
            Some(debt) if !is_exact => debt.has_unnamed = true,
            _ => self.0.push(Debt {
                ack: ack.clone(),
                first: position,
                last: position,
                has_unnamed: false,
            }),
        }
    }

    /// Roughly the memory that it holds, with a share of what sources keep for unsettled batches.
    pub fn bytes(&self) -> usize {
        self.0.len() * 256
    }

    /// Gives every event the same failure, or none, and accounts for them.
    pub fn settle(self, failure: Option<&EventFailure>) {
        failure.into_iter().for_each(|failure| self.fail(failure));
        let is_known = |debt: &Debt| failure.is_none() || !debt.has_unnamed;
        self.0.into_iter().filter(is_known).for_each(|debt| debt.ack.settle());
    }

    fn fail(&self, failure: &EventFailure) {
        for debt in &self.0 {
            for position in debt.positions() {
                debt.ack.fail(EventFailure { position, ..failure.clone() });
            }
        }
    }

    /// Whose events they are taken to be: the latest of the senders that can do least.
    fn creditor(&self) -> (Sequence, Sender) {
        let ack = self.0.iter().map(|debt| &debt.ack).max_by_key(|ack| ack.sender());
        ack.map_or((Sequence::default(), Sender::Stops), |ack| {
            (ack.sequence().clone(), ack.sender())
        })
    }
}

impl Debt {
    fn is_continued_by(&self, next: Position) -> bool {
        let Self { first, last, .. } = *self;
        let keeps_step = match next.line.checked_sub(last.line) {
            Some(0) => first.line == last.line,
            Some(1) => last.line - first.line == last.index - first.index,
            _ => false,
        };
        // The events that a transform makes from one have the same position.
        next == last || (next.index.checked_sub(last.index) == Some(1) && keeps_step)
    }

    fn positions(&self) -> impl Iterator<Item = Position> {
        let Self { first, last, .. } = *self;
        (0..=last.index - first.index).map(move |after| Position {
            index: first.index + after,
            line: last.line.min(first.line.saturating_add(after)),
        })
    }
}

impl Batch {
    /// Batches of events, in order, each with the debts of those it was made from, which get its
    /// verdict. A batch is one sender's, so that no sender's failure is treated as another's.
    pub fn paying(made: impl IntoIterator<Item = (Event, Debts)>) -> impl Iterator<Item = Self> {
        let mut made = made.into_iter().map(|made| (made.1.creditor(), made)).peekable();
        std::iter::from_fn(move || {
            let creditor = made.peek()?.0.clone();
            let own = std::iter::from_fn(|| made.next_if(|(next, _)| *next == creditor));
            let place =
                |((_, (event, debts)), index)| (Event::at(event, Position::nth(index)), debts);
            let (events, debts): (_, Vec<Debts>) = own.zip(0..).map(place).unzip();
            let ack = Ack::with(creditor.0, creditor.1, move |verdict| {
                for (debts, index) in debts.into_iter().zip(0..) {
                    match verdict.failure_at(Position::nth(index)) {
                        failure if !verdict.interrupted => debts.settle(failure),
                        failure => failure.into_iter().for_each(|failure| debts.fail(failure)),
                    }
                }
            });
            Some(Self { events, ack })
        })
    }
}

#[cfg(test)]
mod tests {
    use std::{
        collections::BTreeSet,
        pin::Pin,
        task::{Context, Poll, Waker},
    };

    use proptest::prelude::*;

    use super::*;
    use crate::{Fault, PendingVerdict, Verdict};

    fn now(pending: &mut PendingVerdict) -> Option<Verdict> {
        match Pin::new(pending).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(verdict) => Some(verdict),
            Poll::Pending => None,
        }
    }

    fn failure(position: Position) -> EventFailure {
        EventFailure { position, fault: Fault::Rejected, reason: "".into() }
    }

    fn owed(acks: &[&Ack], index: u32) -> (Event, Debts) {
        let mut debts = Debts::default();
        acks.iter().for_each(|ack| debts.add(ack, Position::nth(index)));
        (Event::log(true.into()), debts)
    }

    #[test]
    fn a_kept_event_gets_the_verdict_on_what_was_made_from_it() {
        let (ack, mut pending) = Ack::new(Sender::Told);
        let made = Batch::paying([owed(&[&ack], 3), owed(&[&ack], 7)]).next().unwrap();
        ack.settle();
        assert_eq!(now(&mut pending), None);

        made.ack.fail(failure(made.events[1].position()));
        made.ack.settle();
        let verdict = now(&mut pending).unwrap();
        assert!(!verdict.interrupted && verdict.failures().eq(&[failure(Position::nth(7))]));
    }

    #[test]
    fn an_interruption_reaches_it_too_and_hides_no_failure() {
        let (ack, mut pending) = Ack::new(Sender::Told);
        let made = Batch::paying([owed(&[&ack], 7)]).next().unwrap();
        ack.settle();
        made.ack.fail(failure(Position::nth(0)));
        drop(made);
        let verdict = now(&mut pending).unwrap();
        assert!(verdict.interrupted && verdict.failures().eq(&[failure(Position::nth(7))]));
    }

    #[test]
    fn senders_share_no_batch_and_a_result_of_both_kinds_is_the_streams() {
        let [stream, one, two] =
            [Sender::Stops, Sender::Told, Sender::Told].map(|sender| Ack::new(sender).0);
        let made: [&[&Ack]; 5] = [&[&one], &[&one, &two], &[&two], &[&stream, &two], &[&stream]];
        let batches: Vec<_> = Batch::paying(made.map(|acks| owed(acks, 0))).collect();
        assert_eq!(batches.len(), 3);
        for (batch, (events, like)) in batches.iter().zip([(1, one), (2, two), (2, stream)]) {
            let found = (batch.events.len(), batch.ack.sender(), batch.ack.sequence());
            assert_eq!(found, (events, like.sender(), like.sequence()));
        }
    }

    #[test]
    fn a_million_events_are_a_few_debts_and_none_passes_for_delivered() {
        for step in [1, 2] {
            let ((ack, mut pending), mut debts) = (Ack::new(Sender::Stops), Debts::default());
            (0..1_000_000).for_each(|index| debts.add(&ack, Position::nth(index * step)));
            ack.settle();
            assert_eq!(debts.0.len(), if step == 1 { 1 } else { EXACT });
            debts.settle(Some(&failure(Position::default())));
            let verdict = now(&mut pending).unwrap();
            assert_eq!(verdict.culprit(), Some(&failure(Position::nth(0))));
            assert_eq!(verdict.interrupted, verdict.failed() < 1_000_000);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn debts_name_exactly_the_positions_that_were_added(
            steps in proptest::collection::vec((0..3_u32, 0..3_u32), 1..30)
        ) {
            let (ack, mut debts) = (Ack::new(Sender::Told).0, Debts::default());
            let (mut at, mut added) = (Position::default(), BTreeSet::new());
            for (index, line) in steps {
                at = Position { index: at.index + index, line: at.line + line };
                debts.add(&ack, at);
                added.insert(at);
            }
            prop_assert_eq!(debts.0.iter().flat_map(Debt::positions).collect::<BTreeSet<_>>(), added);
        }
    }
}
