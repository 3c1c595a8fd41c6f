//! Moves old entries to the end of the log, since only its beginning can be deleted.
//!
//! A move holds up nothing else, because on a full disk it cannot end until something else has.

use std::time::Duration;

use bytes::Bytes;
use tokio::time::Instant;

use super::{Holder, Purpose, release::ROUND_BYTES, writes::Write};
use crate::index::{QueueId, Slot};

/// How long to wait when the oldest entries are busy. They are likely to be settled meanwhile.
const BUSY_WAIT: Duration = Duration::from_secs(1);

impl Holder {
    pub(super) fn begin_move(&mut self, now: Instant) {
        self.next_move.take_if(|due| *due <= now);
        let waste = self.used().saturating_sub(self.index.bytes + (self.end - self.synced));
        let is_worth_it =
            waste > self.max_size / 16 && (waste > self.index.bytes || self.is_full());
        let Some(oldest) = self.index.oldest().filter(|_| is_worth_it) else { return };
        if self.next_move.is_some()
            || self.rounds.values().any(|round| matches!(round.purpose, Purpose::Move))
            || self.writes().any(|write| matches!(write, Write::Moved(..)))
        {
            return;
        }
        let end = oldest + (self.max_size / 16).clamp(1, ROUND_BYTES);
        let old = Vec::from_iter(self.index.slots().filter(|(.., slot)| slot.offset < end));
        if old.iter().any(|(_, queue, _)| queue.busy > 0) {
            self.next_move = Some(now + BUSY_WAIT);
        } else {
            let mut slots = Vec::from_iter(old.into_iter().map(|(id, _, slot)| (id, *slot)));
            slots.sort_unstable_by_key(|(_, slot)| slot.offset);
            self.begin_round(Purpose::Move, slots);
        }
    }

    pub(super) fn finish_move(
        &mut self,
        entries: impl Iterator<Item = ((QueueId, Slot), Option<Bytes>)>,
        now: Instant,
    ) {
        for ((id, slot), bytes) in entries {
            // A busy entry may have a newer version on its way to the disk.
            let queue = self.index.queues.get_mut(&id).filter(|queue| queue.busy == 0);
            if queue.and_then(|queue| queue.slot(slot.id)).is_none_or(|it| it.offset != slot.offset)
            {
                continue;
            }
            if let Some(bytes) = bytes {
                self.write(bytes, Write::Moved(id, Slot { offset: self.end, ..slot }));
            } else {
                self.totals.lost += self.forget(id, slot.id);
                self.review(id, now);
            }
        }
    }
}
