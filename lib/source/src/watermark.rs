//! How far a stream is settled, when the verdicts on its batches come in any order.
//!
//! A position is whatever lets a source resume: an offset, a cursor, a time. Positions are never
//! compared, as the order of the batches says which comes first.

use std::{collections::BTreeMap, ops::Range};

/// The unsettled batches of one stream.
///
/// Nothing is kept of a settled batch, so one that is stuck does not make this grow.
#[derive(Clone, Debug, Default)]
pub struct Watermark<P> {
    unsettled: BTreeMap<Ticket, Range<P>>,
    issued: u64,
    end: P,
}

/// Names a batch of one [`Watermark`]. That of an earlier batch is the lesser.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(u64);

impl<P: Clone> Watermark<P> {
    /// For a stream in which all before `start` is settled.
    pub fn new(start: P) -> Self {
        Self { unsettled: BTreeMap::new(), issued: 0, end: start }
    }

    /// Notes that what lies between the last batch and `end` has been sent as a batch.
    pub fn submit(&mut self, end: P) -> Ticket {
        let (ticket, start) = (Ticket(self.issued), std::mem::replace(&mut self.end, end.clone()));
        self.issued += 1;
        self.unsettled.insert(ticket, start..end);
        ticket
    }

    /// Notes that what lies between the last batch and `end` needs no verdict.
    pub fn skip_to(&mut self, end: P) {
        self.end = end;
    }

    /// Notes that a whole batch is settled.
    pub fn settle(&mut self, ticket: Ticket) {
        self.unsettled.remove(&ticket);
    }

    /// Notes that a batch is settled only before `position`.
    pub fn settle_before(&mut self, ticket: Ticket, position: P) {
        if let Some(range) = self.unsettled.get_mut(&ticket) {
            range.start = position;
        }
    }

    /// What is unsettled of a batch, for a source that has to send it again.
    pub fn unsettled(&self, ticket: Ticket) -> Option<&Range<P>> {
        self.unsettled.get(&ticket)
    }

    /// The position before which everything is settled, and so the one to save.
    pub fn settled(&self) -> &P {
        self.unsettled.values().next().map_or(&self.end, |range| &range.start)
    }

    /// Where the next batch begins.
    pub fn end(&self) -> &P {
        &self.end
    }

    /// Whether every batch is settled.
    pub fn is_settled(&self) -> bool {
        self.unsettled.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_stands_before_the_first_unsettled_batch_in_any_order_of_verdicts() {
        for seed in 0..100 {
            let mut watermark = Watermark::new(0);
            let mut waiting: Vec<_> = (0..20).map(|at| (at, watermark.submit(at + 1))).collect();
            fastrand::Rng::with_seed(seed).shuffle(&mut waiting);
            while let Some((_, ticket)) = waiting.pop() {
                watermark.settle(ticket);
                let first = waiting.iter().map(|(start, _)| *start).min();
                assert_eq!(*watermark.settled(), first.unwrap_or(20));
                assert_eq!(watermark.is_settled(), first.is_none());
            }
        }
    }

    #[test]
    fn a_stuck_batch_keeps_nothing_of_those_behind_it() {
        let mut watermark = Watermark::new(0);
        let stuck = watermark.submit(1);
        for end in 2..1000 {
            let ticket = watermark.submit(end);
            watermark.settle(ticket);
        }
        watermark.skip_to(2000);
        assert_eq!((watermark.unsettled.len(), *watermark.settled()), (1, 0));
        watermark.settle(stuck);
        assert_eq!(*watermark.settled(), 2000);
    }

    #[test]
    fn a_partly_settled_batch_holds_it_where_the_rest_begins() {
        let mut watermark = Watermark::new("a");
        let (first, second) = (watermark.submit("d"), watermark.submit("f"));
        watermark.settle(second);
        watermark.settle_before(first, "c");
        assert_eq!((*watermark.settled(), watermark.unsettled(first)), ("c", Some(&("c".."d"))));
    }
}
