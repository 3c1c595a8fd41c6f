//! Sends held records again, a round at a time for each destination.
//!
//! A destination is first *probed* with the head of one queue, or of many if only some of its keys
//! may be stuck. After an answer that is no refusal, rounds are large and follow one another at once.

use std::{collections::VecDeque, time::Duration};

use tokio::time::Instant;

use super::{Holder, Purpose, Round};
use crate::index::{QueueId, RouteId, State};
use crate::{Fate, Kind};

const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(10);

const PROBED_KEYS: usize = 512;
const ROUND_RECORDS: usize = 4000;
pub(super) const ROUND_BYTES: u64 = 2 << 20;

/// Limits on all rounds together.
const MAX_ROUNDS: usize = 64;
const MAX_BYTES: u64 = 8 << 20;

#[derive(Debug)]
pub(super) struct Route {
    /// The queues to send from, in turn. Some may have changed since they were listed.
    ready: VecDeque<QueueId>,
    pace: Pace,
}

#[derive(Clone, Copy, Debug)]
enum Pace {
    Probing { queues: usize, wait: Duration },
    Flowing,
}

impl Holder {
    pub(super) fn list(&mut self, id: RouteId, queue: QueueId, is_urgent: bool, now: Instant) {
        if !self.routes.contains_key(&id) {
            self.schedule(id, now);
        }
        let pace = Pace::Probing { queues: 1, wait: FIRST_WAIT };
        let route = self.routes.entry(id).or_insert(Route { ready: VecDeque::new(), pace });
        if is_urgent { route.ready.push_front(queue) } else { route.ready.push_back(queue) }
    }

    /// Makes every destination due.
    pub(super) fn hasten(&mut self, now: Instant) {
        self.due = self.due.iter().map(|(_, number, id)| (now, *number, *id)).collect();
    }

    pub(super) fn may_release(&self) -> bool {
        let slots = self.rounds.values().flat_map(|round| &round.slots);
        self.rounds.len() < MAX_ROUNDS
            && slots.map(|(_, slot)| slot.size()).sum::<u64>() < MAX_BYTES
    }

    pub(super) fn begin_releases(&mut self, now: Instant) {
        while self.due.first().is_some_and(|(due, ..)| *due <= now) && self.may_release() {
            self.due.pop_first().into_iter().for_each(|(.., id)| self.begin_release(id));
        }
    }

    /// Takes the fate of each of a round's records.
    pub fn on_sent(&mut self, number: u64, fates: &[Fate], now: Instant) {
        let Some(Round { purpose: Purpose::Release(route), slots, held }) =
            self.rounds.remove(&number)
        else {
            return;
        };
        let mut rest = fates;
        for ((queue, slot), held) in slots.into_iter().zip(held) {
            let own = rest.split_off(..held.records.len()).unwrap_or_default();
            let stays = Vec::from_iter((0..held.records.len()).map(|at| match own.get(at) {
                Some(Fate::Settled) => None,
                Some(Fate::Fault(why)) => Some(why),
                Some(Fate::Failing { why, .. }) if held.why.kind == Kind::Fault => Some(why),
                _ => Some(&held.why),
            }));
            self.totals.settled += stays.iter().filter(|why| why.is_none()).count() as u64;
            if stays.iter().any(Option::is_some) {
                self.reopen(queue);
            }
            if slot.state == State::Retrying
                && let Some(slot) =
                    self.index.queues.get_mut(&queue).and_then(|it| it.slot(slot.id))
            {
                slot.state = State::Faulty;
            }
            self.rewrite((queue, slot.id), &held, &stays, now);
        }

        let Some(Route { pace, .. }) = self.routes.get_mut(&route) else { return };
        let is_answered = |fate: &Fate| matches!(fate, Fate::Settled | Fate::Fault(_));
        let wait = match *pace {
            _ if fates.is_empty() || fates.iter().any(is_answered) => Duration::ZERO,
            Pace::Probing { wait, .. } => wait,
            Pace::Flowing => FIRST_WAIT,
        };
        *pace = if wait.is_zero() {
            Pace::Flowing
        } else {
            let may_be_key = |fate: &Fate| matches!(fate, Fate::Failing { may_be_key: true, .. });
            let queues = if fates.iter().any(may_be_key) { PROBED_KEYS } else { 1 };
            Pace::Probing { queues, wait: (wait * 2).min(LONGEST_WAIT) }
        };
        self.schedule(route, now + wait);
    }

    fn schedule(&mut self, id: RouteId, due: Instant) {
        self.next_number += 1;
        self.due.insert((due, self.next_number, id));
    }

    fn begin_release(&mut self, id: RouteId) {
        let Some(route) = self.routes.get_mut(&id) else { return };
        let (mut queues, depth) = match route.pace {
            Pace::Probing { queues, .. } => (queues, 1),
            Pace::Flowing => (usize::MAX, usize::MAX),
        };
        let (mut slots, mut records, mut bytes) = (Vec::new(), 0, 0);
        let has_room = |records, bytes| records < ROUND_RECORDS && bytes < ROUND_BYTES;
        while queues > 0 && has_room(records, bytes) {
            let Some(id) = route.ready.pop_front() else { break };
            let Some(queue) = self.index.queues.get_mut(&id) else { continue };
            queue.is_listed = false;
            if queue.busy > 0 {
                continue;
            }
            let before = slots.len();
            for slot in queue.sendable().take(depth) {
                slots.push((id, *slot));
                (records, bytes) = (records + usize::from(slot.records), bytes + slot.size());
                if !has_room(records, bytes) {
                    break;
                }
            }
            let taken = slots.len() - before;
            queue.busy += taken as u32;
            queue.is_closing |= taken == queue.slots.len() && matches!(route.pace, Pace::Flowing);
            queues -= usize::from(taken > 0);
        }
        if slots.is_empty() {
            self.routes.remove(&id);
        } else {
            self.begin_round(Purpose::Release(id), slots);
        }
    }
}
