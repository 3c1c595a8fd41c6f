//! Takes a submission into the lanes, as far as the caps allow at a time.

use tokio::time::Instant;

use super::{Engine, FaultyRecord, batch::Origin};
use crate::{Encoded, Failure, Receipt};

/// A submission on its way in.
#[derive(Debug)]
pub(crate) struct Admission {
    submission: u64,
    encoded: Encoded,
    /// How many of its entries are in.
    admitted: usize,
}

impl Engine {
    pub fn begin(&mut self, mut encoded: Encoded) -> (Admission, Receipt) {
        let (submission, receipt) = self.ledger.open(encoded.len, encoded.sequence.clone());
        for (index, outcome) in encoded.decided.drain(..) {
            self.ledger.note(Origin { submission, index }, outcome);
        }
        encoded.faulty.reverse();
        (Admission { submission, encoded, admitted: 0 }, receipt)
    }

    /// Admits what fits, and returns whether that was all. A full cap sends partial batches.
    pub fn admit(&mut self, admission: &mut Admission, now: Instant) -> bool {
        let held = self.ledger.held_records;
        self.admit_records(admission, now);
        let Admission { submission, encoded, admitted } = admission;
        while let Some((index, failure)) = encoded
            .faulty
            .pop_if(|(_, failure)| self.ledger.has_room(self.settings.caps, failure.size()))
        {
            self.admit_faulty(Origin { submission: *submission, index }, failure);
        }
        self.ledger.expect(*submission, self.ledger.held_records - held);
        let is_complete = *admitted == encoded.entries.len() && encoded.faulty.is_empty();
        if !is_complete {
            self.scheduler.hurry();
        }
        is_complete
    }

    /// Admits only the records for the failure handler, whatever the caps say.
    pub fn admit_exceptions(&mut self, mut encoded: Encoded) -> Receipt {
        encoded.entries.clear();
        let (mut admission, receipt) = self.begin(encoded);
        let submission = admission.submission;
        self.ledger.expect(submission, admission.encoded.faulty.len());
        while let Some((index, failure)) = admission.encoded.faulty.pop() {
            self.admit_faulty(Origin { submission, index }, failure);
        }
        self.end(&mut admission);
        receipt
    }

    /// Ends an admission, complete or not.
    pub fn end(&mut self, admission: &mut Admission) {
        let Encoded { sequence, broken, .. } = &mut admission.encoded;
        sequence.absorb(std::mem::take(broken));
        self.ledger.close(admission.submission);
    }

    fn admit_records(&mut self, admission: &mut Admission, now: Instant) {
        let Admission { submission, encoded, admitted } = admission;
        let (broken, mut last_lane) = (encoded.sequence.broken(), None);
        for entry in &encoded.entries[*admitted..] {
            let record = encoded.record(entry);
            let origin = Origin { submission: *submission, index: entry.index };
            if let Some(blocked) = broken.block(record.destination, record.key) {
                self.ledger.note(origin, blocked);
            } else if self.ledger.has_room(self.settings.caps, record.wire.len()) {
                let lane = match last_lane {
                    Some((partition, lane)) if partition == entry.partition => lane,
                    _ => self.scheduler.lane(record.destination, record.key),
                };
                last_lane = Some((entry.partition, lane));
                self.scheduler.push(lane, origin, record.wire, entry.weight, now);
                self.ledger.hold(record.wire.len());
            } else {
                return;
            }
            *admitted += 1;
        }
    }

    fn admit_faulty(&mut self, origin: Origin, failure: Failure) {
        let bytes = failure.size();
        self.ledger.hold(bytes);
        self.faulty.push_back((failure, FaultyRecord { origin, bytes, lane: None }));
    }
}
