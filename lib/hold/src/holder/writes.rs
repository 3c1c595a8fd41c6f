//! Changes to the log, and what each does to the index once it is synced.

use std::mem;

use bytes::Bytes;
use tokio::{sync::oneshot, time::Instant};
use vector_gcp_buffer::Log;
use vector_gcp_sink::Kept;

use super::{Holder, Job};
use crate::index::{Place, QueueId, Slot};
use crate::{Held, Why, entry};

#[derive(Debug)]
pub(super) enum Write {
    /// Records from the sink, and those who wait for them to be safe.
    New(Place, Slot, Vec<oneshot::Sender<Kept>>),
    /// A part of an entry that is being split.
    Piece(Place, Slot),
    /// Ends the split of the entry with this id, which the last piece may take over.
    Split(QueueId, u64, Option<(Place, Slot)>),
    /// The same entry at a new offset.
    Moved(QueueId, Slot),
    Settled,
}

impl Holder {
    /// Encodes an entry, which must be the next to be written.
    pub(super) fn prepare(&self, id: u64, held: Held) -> (Bytes, Place, Slot) {
        let (place, slot) = (self.placer.place(id, &held), Slot::new(id, self.end, 0, &held));
        let bytes = entry::encode(id, self.sink_type, held);
        let len = bytes.len() as u32;
        (bytes, place, Slot { len, ..slot })
    }

    pub(super) fn write(&mut self, bytes: Bytes, write: Write) {
        self.end += Log::stored_len(bytes.len());
        self.unwritten.push((bytes, write));
    }

    /// Replaces a busy entry by those of its records that have a reason to stay, and frees it.
    pub(super) fn rewrite(
        &mut self,
        (queue, id): (QueueId, u64),
        held: &Held,
        stays: &[Option<&Why>],
        now: Instant,
    ) {
        if stays.iter().all(Option::is_none) {
            self.forget(queue, id);
        }
        if stays.iter().all(Option::is_none) || stays.iter().all(|why| *why == Some(&held.why)) {
            return self.free(queue, now);
        }
        // Backwards, so that the old entry stands until all that replaces it is on the disk.
        let mut start = stays.len();
        for run in stays.chunk_by(|a, b| a == b).rev() {
            start -= run.len();
            let Some(why) = run[0] else { continue };
            let records = held.records[start..][..run.len()].to_vec();
            let piece = Held { address: held.address.clone(), why: why.clone(), records, ..*held };
            let (bytes, place, slot) = self.prepare(id + start as u64, piece);
            if start == 0 {
                return self.write(bytes, Write::Split(queue, id, Some((place, slot))));
            }
            self.write(bytes, Write::Piece(place, slot));
        }
        self.write(entry::encode_settled(vec![[id, self.end]]), Write::Split(queue, id, None));
    }

    /// Whether the log shows all that has become of its entries. New ones may never stop coming.
    pub(super) fn is_saved(&self) -> bool {
        self.settled.is_empty() && self.writes().all(|write| matches!(write, Write::New(..)))
    }

    pub(super) fn writes(&self) -> impl Iterator<Item = &Write> {
        self.unwritten
            .iter()
            .map(|(_, write)| write)
            .chain(self.writing.iter().map(|(_, write)| write))
    }

    pub(super) fn begin_append(&mut self) {
        if self.is_appending {
            return;
        }
        if !self.settled.is_empty() {
            let bytes = entry::encode_settled(mem::take(&mut self.settled));
            self.write(bytes, Write::Settled);
        }
        let mut entries = Vec::new();
        for (bytes, write) in self.unwritten.drain(..) {
            let records = match &write {
                Write::New(_, slot, _) | Write::Piece(_, slot) | Write::Moved(_, slot) => {
                    slot.records
                }
                Write::Split(.., last) => last.map_or(0, |(_, slot)| slot.records),
                Write::Settled => 0,
            };
            self.writing.push_back((Log::stored_len(bytes.len()), write));
            entries.push((bytes, records.into()));
        }
        if !self.writing.is_empty() {
            self.is_appending = true;
            self.jobs.push_back(Job::Append(entries));
        }
    }

    /// The oldest `entries` of those that are being written are on the disk.
    pub fn on_synced(&mut self, entries: usize, now: Instant) {
        self.is_appending = false;
        for (size, write) in Vec::from_iter(self.writing.drain(..entries)) {
            self.synced += size;
            match write {
                Write::New(place, slot, waiting) => {
                    self.totals.stored += u64::from(slot.records);
                    self.index.queue(place).arriving -= 1;
                    self.insert(place, slot, now);
                    waiting.into_iter().for_each(|reply| _ = reply.send(Kept::Stored));
                }
                Write::Piece(place, slot) => self.insert(place, slot, now),
                Write::Split(queue, id, last) => {
                    self.index.remove(queue, id);
                    last.into_iter().for_each(|(place, slot)| self.insert(place, slot, now));
                    self.free(queue, now);
                }
                Write::Moved(queue, slot) => {
                    if !self.index.relocate(queue, slot.id, slot.offset) {
                        self.settled.push([slot.id, slot.offset]);
                    }
                }
                Write::Settled => {}
            }
        }
    }

    fn insert(&mut self, place: Place, slot: Slot, now: Instant) {
        self.index.insert(place, slot);
        self.review(place.queue, now);
    }
}
