//! Counts what the sink holds, and resolves receipts and flushes as records are settled.

use std::collections::{BTreeMap, VecDeque};

use tokio::sync::oneshot;

use super::batch::{Batch, Origin};
use crate::{
    Caps, Outcome, Receipt, Report, Sequence, SinkError, Totals, meter::Meter, receipt::Unheard,
};

#[derive(Debug)]
pub(super) struct Ledger {
    /// The submissions that have records without an outcome.
    open: BTreeMap<u64, Account>,
    next_submission: u64,
    /// Each waits for the submissions below its number.
    flushes: VecDeque<(u64, oneshot::Sender<()>)>,
    pub held_records: usize,
    pub held_bytes: usize,
    totals: Totals,
    pub unheard: Unheard,
    pub meter: Meter,
}

#[derive(Debug)]
struct Account {
    /// Its records without an outcome, and one more until it is closed.
    pending: usize,
    sequence: Sequence,
    report: Report,
    reply: oneshot::Sender<Result<Report, SinkError>>,
}

impl Ledger {
    pub fn new(meter: Meter) -> Self {
        Self {
            open: BTreeMap::new(),
            next_submission: 0,
            flushes: VecDeque::new(),
            held_records: 0,
            held_bytes: 0,
            totals: Totals::default(),
            unheard: Unheard::default(),
            meter,
        }
    }

    /// Opens the account of a submission of `len` records. It cannot end before [`close`](Self::close).
    pub fn open(&mut self, len: usize, sequence: Sequence) -> (u64, Receipt) {
        let (reply, report) = oneshot::channel();
        let submission = self.next_submission;
        self.next_submission += 1;
        self.open.insert(
            submission,
            Account { pending: 1, sequence, report: Report { len, ..Report::default() }, reply },
        );
        (submission, Receipt { report, unheard: self.unheard.clone() })
    }

    /// Adds records that have just been held to what a submission waits for.
    pub fn expect(&mut self, submission: u64, records: usize) {
        self.open.entry(submission).and_modify(|account| account.pending += records);
    }

    pub fn close(&mut self, submission: u64) {
        self.count_down(submission, 1);
    }

    pub fn has_room(&self, caps: Caps, bytes: usize) -> bool {
        self.held_records == 0
            || (self.held_records < caps.records && self.held_bytes + bytes <= caps.bytes)
    }

    pub fn hold(&mut self, bytes: usize) {
        self.held_records += 1;
        self.held_bytes += bytes;
    }

    pub fn deliver(&mut self, batch: &Batch) {
        self.held_records -= batch.records.len();
        self.held_bytes -= batch.wire.len();
        self.totals.delivered += batch.records.len() as u64;
        self.meter.sent(&batch.target, batch.records.len(), batch.wire.len());
        for run in batch.records.chunk_by(|a, b| a.origin.submission == b.origin.submission) {
            self.count_down(run[0].origin.submission, run.len());
        }
    }

    pub fn sequence(&self, origin: Origin) -> Option<&Sequence> {
        self.open.get(&origin.submission).map(|account| &account.sequence)
    }

    /// Lets go of a held record that was not delivered.
    pub fn release(&mut self, origin: Origin, bytes: usize, outcome: Outcome) {
        self.held_records -= 1;
        self.held_bytes -= bytes;
        self.note(origin, outcome);
        self.count_down(origin.submission, 1);
    }

    /// Writes down the outcome of a record that was not delivered.
    pub fn note(&mut self, origin: Origin, outcome: Outcome) {
        *match outcome {
            Outcome::Delivered => &mut self.totals.delivered,
            Outcome::Skipped => &mut self.totals.skipped,
            Outcome::Handled => &mut self.totals.handled,
            Outcome::Failed(_) | Outcome::Blocked(_) => &mut self.totals.failed,
        } += 1;
        self.meter.discarded(&outcome);
        if let Some(account) = self.open.get_mut(&origin.submission) {
            account.report.exceptions.push((origin.index, outcome));
        }
    }

    /// Resolves when every submission so far has ended. It is dropped if the sink fails.
    pub fn flush(&mut self) -> oneshot::Receiver<()> {
        let (reply, flushed) = oneshot::channel();
        self.flushes.retain(|(_, reply)| !reply.is_closed());
        self.flushes.push_back((self.next_submission, reply));
        self.end_flushes();
        flushed
    }

    pub fn fail(&mut self, error: &SinkError) {
        for account in std::mem::take(&mut self.open).into_values() {
            account.reply.send(Err(error.clone())).ok();
        }
        self.flushes.clear();
    }

    pub fn totals(&self) -> Totals {
        Totals { held: self.held_records as u64, ..self.totals }
    }

    fn count_down(&mut self, submission: u64, records: usize) {
        let std::collections::btree_map::Entry::Occupied(mut entry) = self.open.entry(submission)
        else {
            return;
        };
        entry.get_mut().pending -= records;
        if entry.get().pending == 0 {
            let Account { mut report, reply, .. } = entry.remove();
            report.exceptions.sort_by_key(|(index, _)| *index);
            if let Err(Ok(report)) = reply.send(Ok(report)) {
                self.unheard.note(&report);
            }
            self.end_flushes();
        }
    }

    fn end_flushes(&mut self) {
        let oldest = self.open.first_key_value().map_or(u64::MAX, |(submission, _)| *submission);
        while let Some((_, reply)) = self.flushes.pop_front_if(|(bound, _)| *bound <= oldest) {
            reply.send(()).ok();
        }
    }
}
