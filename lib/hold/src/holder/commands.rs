//! What an operator can ask for.

use tokio::{sync::oneshot, time::Instant};

use super::{Holder, Purpose};
use crate::index::{Queue, QueueId, Slot, State};
use crate::{Held, Selection};

#[derive(Debug)]
pub(super) struct Discard {
    /// The entries that are still to be looked at, by id.
    entries: Vec<(QueueId, Slot)>,
    selection: Selection,
    /// Told how many records went, once that is on the disk.
    reply: oneshot::Sender<u64>,
    discarded_before: Option<u64>,
}

impl Holder {
    /// The entries that have any of these records, by id.
    pub fn select(&self, selection: &Selection) -> Vec<Slot> {
        self.entries(|_, slot| selection.touches(slot.ids())).into_iter().map(|it| it.1).collect()
    }

    /// Tries these records at fault once more, and every failing destination now.
    pub fn retry(&mut self, selection: &Selection, now: Instant) {
        let chosen =
            |_: &Queue, slot: &Slot| slot.state == State::Faulty && selection.touches(slot.ids());
        let entries = self.entries(chosen);
        for (queue, Slot { id, .. }) in &entries {
            let slot = self.index.queues.get_mut(queue).and_then(|queue| queue.slot(*id));
            slot.into_iter().for_each(|slot| slot.state = State::Retrying);
        }
        entries.into_iter().for_each(|(queue, _)| self.review(queue, now));
        self.hasten(now);
    }

    pub fn discard(&mut self, selection: Selection) -> oneshot::Receiver<u64> {
        let entries = self.entries(|queue, slot| match &selection {
            Selection::All => slot.state != State::Sound || queue.slots[0].state == State::Sound,
            Selection::Ids(_) => selection.touches(slot.ids()),
        });
        let (reply, discarded) = oneshot::channel();
        self.discards.push_back(Discard { entries, selection, reply, discarded_before: None });
        discarded
    }

    /// Discards go one at a time. Each waits for entries that are being sent.
    pub(super) fn advance_discards(&mut self, now: Instant) {
        while let Some(mut discard) = self.discards.pop_front() {
            let before = *discard.discarded_before.get_or_insert(self.totals.discarded);
            let entries = std::mem::take(&mut discard.entries);
            discard.entries = self.discard_free(entries, &discard.selection, now);
            let is_splitting =
                self.rounds.values().any(|it| matches!(it.purpose, Purpose::Discard(_)));
            if !discard.entries.is_empty() || is_splitting || !self.is_saved() {
                return self.discards.push_front(discard);
            }
            discard.reply.send(self.totals.discarded - before).ok();
        }
    }

    pub(super) fn finish_discard(
        &mut self,
        selection: &Selection,
        entries: impl Iterator<Item = ((QueueId, Slot), Held)>,
        now: Instant,
    ) {
        for ((queue, slot), held) in entries {
            let stays =
                Vec::from_iter(slot.ids().map(|id| (!selection.contains(id)).then_some(&held.why)));
            self.totals.discarded += stays.iter().filter(|why| why.is_none()).count() as u64;
            self.rewrite((queue, slot.id), &held, &stays, now);
        }
    }

    /// Returns the entries that are busy.
    fn discard_free(
        &mut self,
        mut entries: Vec<(QueueId, Slot)>,
        selection: &Selection,
        now: Instant,
    ) -> Vec<(QueueId, Slot)> {
        let (mut to_split, mut changed) = (Vec::new(), Vec::new());
        entries.retain(|(id, chosen)| {
            let Some(queue) = self.index.queues.get(id) else { return false };
            if queue.busy > 0 {
                return true;
            }
            // It may have been split since it was chosen.
            let first = queue.slots.partition_point(|slot| slot.id < chosen.id);
            let pieces =
                queue.slots.range(first..).take_while(|slot| chosen.ids().contains(&slot.id));
            for slot in Vec::from_iter(pieces.copied()) {
                if slot.ids().all(|id| selection.contains(id)) {
                    self.totals.discarded += self.forget(*id, slot.id);
                    changed.push(*id);
                } else if selection.touches(slot.ids()) {
                    to_split.push((*id, slot));
                }
            }
            false
        });
        for (id, _) in &to_split {
            self.index.queues.entry(*id).and_modify(|queue| queue.busy += 1);
        }
        changed.into_iter().for_each(|id| self.review(id, now));
        if !to_split.is_empty() {
            self.begin_round(Purpose::Discard(selection.clone()), to_split);
        }
        entries
    }

    fn entries(&self, chosen: impl Fn(&Queue, &Slot) -> bool) -> Vec<(QueueId, Slot)> {
        let entries = self.index.slots().filter(|(_, queue, slot)| chosen(queue, slot));
        let mut entries = Vec::from_iter(entries.map(|(id, _, slot)| (id, *slot)));
        entries.sort_unstable_by_key(|(_, slot)| slot.id);
        entries
    }
}
