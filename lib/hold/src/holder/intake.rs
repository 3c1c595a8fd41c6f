//! Stores what the sink offers, while there is room.

use tokio::sync::oneshot;
use vector_gcp_sink::Kept;

use super::{Holder, writes::Write};
use crate::index::QueueId;
use crate::{Held, Kind};

/// Offers without a key are joined up to this many records, which a probe then sends together.
const JOINED_RECORDS: usize = 32;

#[derive(Debug)]
pub(super) struct Offer {
    held: Held,
    reply: oneshot::Sender<Kept>,
}

impl Holder {
    /// `held` has between 1 and 65,535 records.
    pub fn offer(&mut self, held: Held) -> oneshot::Receiver<Kept> {
        let (reply, kept) = oneshot::channel();
        self.offers.push_back(Offer { held, reply });
        kept
    }

    /// Whether offers are waiting for room.
    pub fn is_full(&self) -> bool {
        !self.offers.is_empty() && (self.used() >= self.max_size || self.index.is_full())
    }

    /// The bytes from the oldest entry that is needed to the newest.
    pub(super) fn used(&self) -> u64 {
        self.end - self.index.oldest().unwrap_or(self.synced)
    }

    /// Nothing is admitted during a sync, so that what gathers meanwhile can be joined.
    pub(super) fn admit_offers(&mut self) {
        while self.writing.is_empty() && !self.is_full() {
            let Some(offer) = self.offers.pop_front() else { return };
            let id = self.placer.ordered(&offer.held.address).queue;
            match self.index.queues.get(&id) {
                // The sink has taken it back.
                _ if offer.reply.is_closed() => {}
                None if offer.held.why.kind == Kind::Behind => _ = offer.reply.send(Kept::Returned),
                Some(queue) if queue.is_closing => self.deferred.entry(id).or_default().push(offer),
                _ => self.store(offer),
            }
        }
    }

    /// Lets a closing queue take entries again.
    pub(super) fn reopen(&mut self, id: QueueId) {
        self.index.queues.entry(id).and_modify(|queue| queue.is_closing = false);
        self.resume(id);
    }

    /// Looks again at the offers that waited for this queue.
    pub(super) fn resume(&mut self, id: QueueId) {
        let deferred = self.deferred.remove(&id).into_iter().flatten();
        deferred.rev().for_each(|offer| self.offers.push_front(offer));
    }

    fn store(&mut self, Offer { mut held, reply }: Offer) {
        let mut waiting = vec![reply];
        while let Some(next) = self.offers.pop_front_if(|next| {
            held.records.len() + next.held.records.len() <= JOINED_RECORDS
                && (&next.held.address, &next.held.why) == (&held.address, &held.why)
                && !next.reply.is_closed()
        }) {
            held.records.extend(next.held.records);
            waiting.push(next.reply);
        }
        let (bytes, place, slot) = self.prepare(self.next_id, held);
        self.next_id += u64::from(slot.records);
        self.index.queue(place).arriving += 1;
        self.write(bytes, Write::New(place, slot, waiting));
    }
}
