//! Tracks which entries are settled.

use std::{collections::BTreeMap, ops::Range};

use crate::format::Position;

/// The released parts of the stream.
#[derive(Default)]
pub(crate) struct Released {
    prefix: Position,
    /// Start to end. Neighbours are joined, so there is at most one for each unreleased lease.
    islands: BTreeMap<Position, Position>,
}

impl Released {
    pub fn up_to(prefix: Position) -> Self {
        Self { prefix, islands: BTreeMap::new() }
    }

    /// Everything before this is released.
    pub fn prefix(&self) -> Position {
        self.prefix
    }

    pub fn insert(&mut self, range: Range<Position>) {
        let end = self.islands.remove(&range.end).unwrap_or(range.end);
        match self.islands.range_mut(..range.start).next_back() {
            Some((_, previous_end)) if *previous_end == range.start => *previous_end = end,
            _ if range.start == self.prefix => self.prefix = end,
            _ => drop(self.islands.insert(range.start, end)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_held_lease_pins_the_prefix_and_costs_one_island() {
        let at = |n| Position { bytes: n, records: n };
        let mut order: Vec<u64> = (1..1000).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut order);
        let mut released = Released::default();
        order.into_iter().for_each(|n| released.insert(at(n)..at(n + 1)));
        assert_eq!((released.prefix(), released.islands.len()), (at(0), 1));
        released.insert(at(0)..at(1));
        assert_eq!((released.prefix(), released.islands.len()), (at(1000), 0));
    }
}
