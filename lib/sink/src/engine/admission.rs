//! Takes a submission into the lanes, as far as the caps allow at a time.

use std::sync::Arc;

use bytes::Bytes;
use tokio::time::Instant;

use super::{
    Engine,
    batch::{Batch, Origin, Slot},
    lane::Kind,
    recall::Phase,
    streak::Streak,
};
use crate::{Custody, Destination, Encoded, Receipt, encoded::Faulty};

/// A submission on its way in.
#[derive(Debug)]
pub(crate) struct Admission {
    submission: u64,
    encoded: Encoded,
    /// How many of its entries are in.
    admitted: usize,
}

impl Engine {
    pub fn begin(&mut self, mut encoded: Encoded, now: Instant) -> (Admission, Receipt) {
        if encoded.custody == Custody::Keeper && self.keeper.is_none() {
            encoded.custody = Custody::Nobody;
        }
        let (submission, receipt) = self.accounts.open(encoded.len, encoded.sequence.clone(), now);
        for (index, outcome) in encoded.decided.drain(..) {
            self.accounts.note(Origin { submission, index }, encoded.custody, outcome);
        }
        (Admission { submission, encoded, admitted: 0 }, receipt)
    }

    /// Admits what fits, and returns whether that was all. A full cap sends partial batches.
    pub fn admit(&mut self, admission: &mut Admission, now: Instant) -> bool {
        if !matches!(self.phase, Phase::Open) {
            self.turn_away(admission);
            return true;
        }
        let before = self.accounts.unsettled().records;
        let is_complete = loop {
            let next_fault = admission.encoded.faulty.front().map(|faulty| faulty.index);
            if !self.admit_records(admission, next_fault.unwrap_or(usize::MAX), now) {
                break false;
            }
            let Admission { submission, encoded: Encoded { faulty, custody, .. }, .. } = admission;
            let fits = |faulty: &mut Faulty| self.has_room(*custody, faulty.failure.size());
            match faulty.pop_front_if(fits) {
                Some(faulty) => self.admit_faulty(*submission, *custody, faulty),
                None => break next_fault.is_none(),
            }
        };
        self.accounts.expect(admission.submission, self.accounts.unsettled().records - before);
        if admission.encoded.custody != Custody::Released {
            self.is_full = !is_complete;
        }
        if !is_complete {
            self.scheduler.hurry();
        } else if admission.encoded.custody == Custody::Released {
            self.scheduler.hurry_released();
        }
        is_complete
    }

    /// Admits only the faulty records that need keep no place, whatever the caps say.
    pub fn admit_exceptions(&mut self, mut encoded: Encoded, now: Instant) -> Receipt {
        encoded.entries.clear();
        encoded.faulty.retain(|faulty| faulty.key.is_empty());
        let (mut admission, receipt) = self.begin(encoded, now);
        if matches!(self.phase, Phase::Open) {
            let Admission { submission, encoded, .. } = &mut admission;
            self.accounts.expect(*submission, encoded.faulty.len());
            for faulty in encoded.faulty.drain(..) {
                self.admit_faulty(*submission, encoded.custody, faulty);
            }
        } else {
            self.turn_away(&mut admission);
        }
        self.end(&mut admission);
        receipt
    }

    /// Ends an admission, complete or not.
    pub fn end(&mut self, admission: &mut Admission) {
        let Encoded { sequence, broken, .. } = &mut admission.encoded;
        sequence.absorb(std::mem::take(broken));
        self.accounts.close(admission.submission);
    }

    fn has_room(&self, custody: Custody, bytes: usize) -> bool {
        custody == Custody::Released || self.accounts.has_room(self.settings.caps, bytes)
    }

    /// Returns whether all the sound records before the index `end` are in.
    fn admit_records(&mut self, admission: &mut Admission, end: usize, now: Instant) -> bool {
        let Admission { submission, encoded, admitted } = admission;
        let (broken, mut last_lane) = (encoded.sequence.broken(), None);
        let (custody, kind) = (encoded.custody, Kind::of(encoded.custody));
        let allowed = self.allowed_rejections();
        for entry in encoded.entries[*admitted..].iter().take_while(|entry| entry.index < end) {
            let record = encoded.record(entry);
            let origin = Origin { submission: *submission, index: entry.index };
            if let Some(blocked) = broken.block(record.destination, record.key) {
                self.accounts.note(origin, custody, blocked);
            } else if self.has_room(custody, record.wire.len()) {
                let lane = match last_lane {
                    Some((partition, lane)) if partition == entry.partition => lane,
                    _ => self.scheduler.lane(record.destination, record.key, kind),
                };
                last_lane = Some((entry.partition, lane));
                let turn = allowed.map_or(Slot::NO_TURN, |allowed| {
                    let streak = self.streaks.entry((record.destination.clone(), kind));
                    streak.or_insert_with(|| Streak::new(allowed)).next_turn()
                });
                let slot = Slot { origin, bytes: record.wire.len(), turn };
                self.scheduler.push(lane, custody, slot, record.wire, entry.weight, now);
                self.accounts.enter(custody, slot.bytes);
            } else {
                return false;
            }
            *admitted += 1;
        }
        true
    }

    /// One with a key takes its place in its lane. Any other is dealt with at once.
    fn admit_faulty(&mut self, submission: u64, custody: Custody, faulty: Faulty) {
        let Faulty { index, key, failure } = faulty;
        let origin = Origin { submission, index };
        let slot = Slot { origin, bytes: failure.size(), turn: Slot::NO_TURN };
        self.accounts.enter(custody, slot.bytes);
        let target = failure.destination.clone().unwrap_or_else(|| Destination::new(""));
        let kind = if key.is_empty() { Kind::Aside } else { Kind::of(custody) };
        let lane = self.scheduler.lane(&target, &key, kind);
        let mut batch = Batch::new(Bytes::new(), vec![slot], target, lane, custody);
        batch.fault = Some(Arc::new(failure));
        if kind == Kind::Aside {
            self.scheduler.check_out(lane);
            self.faulty.push_back(batch);
        } else {
            self.scheduler.push_batch(batch);
        }
    }

    /// Hands back all that is not in yet.
    fn turn_away(&mut self, admission: &mut Admission) {
        let Admission { submission, encoded, admitted } = admission;
        for (index, unsent) in encoded.take_unsent(*admitted) {
            self.accounts.note_unsent(Origin { submission: *submission, index }, unsent);
        }
    }
}
