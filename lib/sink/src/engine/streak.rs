//! Counts the rejections in a row at one destination, in the order of its records.
//!
//! Answers come in any order, so a rejected record may have to wait for those before it.

use std::collections::{BTreeMap, VecDeque};

/// A record that is still unanswered after this many later ones counts for nothing.
const MAX_MARKS: usize = 1 << 18;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mark {
    Unanswered,
    Delivered,
    Rejected,
    /// It left without the service's verdict, and neither adds to a streak nor ends one.
    Withdrawn,
}

/// Where a rejected record stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    Within,
    Past,
}

/// `T` is what waits for its standing.
#[derive(Debug)]
pub(super) struct Streak<T> {
    /// This many rejections in a row are within the limit.
    allowed: u32,
    /// The turn of the first of `marks`, and the rejections in a row before it.
    first: u64,
    before_first: u32,
    marks: VecDeque<Mark>,
    /// Rejected records and their turns, by the unanswered turn that they wait for.
    waiting: BTreeMap<u64, Vec<(u64, T)>>,
    last_delivered: Option<u64>,
    last_past: Option<u64>,
}

impl<T> Streak<T> {
    pub fn new(allowed: u32) -> Self {
        Self {
            allowed,
            first: 0,
            before_first: 0,
            marks: VecDeque::new(),
            waiting: BTreeMap::new(),
            last_delivered: None,
            last_past: None,
        }
    }

    /// The place of the next record.
    pub fn next_turn(&mut self) -> u64 {
        self.marks.push_back(Mark::Unanswered);
        self.first + self.marks.len() as u64 - 1
    }

    /// Notes what became of records; a record's first mark stays. `rejected` is one of them.
    /// Returns the rejected records whose standing is now known.
    pub fn mark(
        &mut self,
        turns: impl Iterator<Item = u64>,
        mark: Mark,
        rejected: Option<(u64, T)>,
    ) -> Vec<(T, Standing)> {
        let mut asking = Vec::from_iter(rejected);
        for turn in turns {
            let index = turn.checked_sub(self.first).and_then(|index| index.try_into().ok());
            if let Some(place @ Mark::Unanswered) = index.and_then(|at| self.marks.get_mut(at)) {
                *place = mark;
            }
            if mark == Mark::Delivered {
                self.last_delivered = self.last_delivered.max(Some(turn));
            }
            asking.extend(self.waiting.remove(&turn).into_iter().flatten());
        }
        asking.sort_by_key(|(turn, _)| *turn);
        let mut known = Vec::new();
        for (turn, item) in asking {
            match self.standing(turn) {
                Ok(standing) => {
                    if standing == Standing::Past {
                        self.last_past = self.last_past.max(Some(turn));
                    }
                    known.push((item, standing));
                }
                Err(awaited) => self.waiting.entry(awaited).or_default().push((turn, item)),
            }
        }
        self.forget_answered();
        known
    }

    /// Whether the limit was passed, and no later record has been delivered.
    pub fn is_past(&self) -> bool {
        self.last_past > self.last_delivered
    }

    /// Whether a new streak would behave the same.
    pub fn is_blank(&self) -> bool {
        self.marks.is_empty() && self.waiting.is_empty() && self.before_first == 0
    }

    pub fn into_waiting(self) -> impl Iterator<Item = T> {
        self.waiting.into_values().flatten().map(|(_, item)| item)
    }

    /// The standing of a rejected record, or else the earliest turn on which it depends.
    fn standing(&self, turn: u64) -> Result<Standing, u64> {
        let earlier = turn.saturating_sub(self.first) as usize;
        let (mut possible, mut awaited) = (0, None);
        for (index, mark) in self.marks.iter().take(earlier).enumerate().rev() {
            match mark {
                _ if possible == self.allowed => break,
                Mark::Delivered => return Ok(Standing::Within),
                Mark::Unanswered => awaited = Some(self.first + index as u64),
                Mark::Rejected => {}
                Mark::Withdrawn => continue,
            }
            possible += 1;
        }
        if possible.saturating_add(self.before_first) < self.allowed {
            return Ok(Standing::Within);
        }
        awaited.map_or(Ok(Standing::Past), Err)
    }

    /// Waiting records look back from a place after an unanswered one, so they lose nothing.
    fn forget_answered(&mut self) {
        while let Some(&mark) = self.marks.front() {
            match mark {
                Mark::Unanswered if self.marks.len() <= MAX_MARKS => return,
                Mark::Delivered => self.before_first = 0,
                Mark::Rejected => self.before_first = self.before_first.saturating_add(1),
                Mark::Unanswered | Mark::Withdrawn => {}
            }
            self.marks.pop_front();
            self.first += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_of_answers_changes_no_standing() {
        for seed in 0..2000 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let allowed = rng.u32(..5);
            let kinds = [Mark::Delivered, Mark::Withdrawn, Mark::Rejected, Mark::Rejected];
            let marks = Vec::from_iter((0..40).map(|_| kinds[rng.usize(..4)]));
            let (mut expected, mut in_a_row) = (Vec::new(), 0);
            for (turn, mark) in marks.iter().enumerate() {
                in_a_row = if *mark == Mark::Delivered { 0 } else { in_a_row };
                if *mark == Mark::Rejected {
                    in_a_row += 1;
                    let past = in_a_row > allowed;
                    expected
                        .push((turn as u64, if past { Standing::Past } else { Standing::Within }));
                }
            }

            let mut streak = Streak::new(allowed);
            let mut turns = Vec::from_iter(marks.iter().map(|_| streak.next_turn()));
            rng.shuffle(&mut turns);
            let mut found = Vec::new();
            for turn in turns {
                let mark = marks[turn as usize];
                let rejected = (mark == Mark::Rejected).then_some((turn, turn));
                found.extend(streak.mark([turn].into_iter(), mark, rejected));
            }
            found.sort_by_key(|(turn, _)| *turn);
            assert_eq!(found, expected, "seed {seed}");
        }
    }
}
