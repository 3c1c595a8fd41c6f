//! Counts what is in the sink, and resolves receipts and flushes as records are settled.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use tokio::{sync::oneshot, time::Instant};

use super::batch::{Batch, Origin};
use crate::{
    Caps, Cause, Custody, Failure, Outcome, Receipt, RecordError, Report, Sequence, SinkError,
    Totals, Unsent, meter::Meter, receipt::Unheard,
};

/// Records that are in the sink.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Load {
    pub records: usize,
    pub bytes: usize,
}

#[derive(Debug)]
pub(super) struct Accounts {
    /// The submissions that have records without an outcome.
    open: BTreeMap<u64, Account>,
    next_submission: u64,
    /// Each waits for the submissions below its number.
    flushes: VecDeque<(u64, oneshot::Sender<()>)>,
    /// What counts against the caps.
    pub submitted: Load,
    released: Load,
    /// The outcome of a record that is handed back.
    recalled: Outcome,
    totals: Totals,
    pub unheard: Unheard,
    pub meter: Meter,
}

#[derive(Debug)]
struct Account {
    /// Its records without an outcome, and one more until it is closed.
    pending: usize,
    opened: Instant,
    sequence: Sequence,
    report: Report,
    reply: oneshot::Sender<Result<Report, SinkError>>,
}

impl Accounts {
    pub fn new(meter: Meter) -> Self {
        Self {
            open: BTreeMap::new(),
            next_submission: 0,
            flushes: VecDeque::new(),
            submitted: Load::default(),
            released: Load::default(),
            recalled: Outcome::Blocked(Arc::new(Failure::new(
                None,
                Cause::Unroutable,
                RecordError::new("the sink was recalled"),
            ))),
            totals: Totals::default(),
            unheard: Unheard::default(),
            meter,
        }
    }

    /// Opens the account of a submission of `len` records. It cannot end before [`close`](Self::close).
    pub fn open(&mut self, len: usize, sequence: Sequence, now: Instant) -> (u64, Receipt) {
        let (reply, report) = oneshot::channel();
        let submission = self.next_submission;
        self.next_submission += 1;
        self.open.insert(
            submission,
            Account {
                pending: 1,
                opened: now,
                sequence,
                report: Report { len, ..Report::default() },
                reply,
            },
        );
        (submission, Receipt { report, unheard: self.unheard.clone() })
    }

    /// Adds records that have just entered to what a submission waits for.
    pub fn expect(&mut self, submission: u64, records: usize) {
        self.open.entry(submission).and_modify(|account| account.pending += records);
    }

    pub fn close(&mut self, submission: u64) {
        self.count_down(submission, 1);
    }

    pub fn has_room(&self, caps: Caps, more: usize) -> bool {
        let Load { records, bytes } = self.submitted;
        records == 0 || (records < caps.records && bytes + more <= caps.bytes)
    }

    pub fn unsettled(&self) -> Load {
        let Self { submitted, released, .. } = self;
        Load {
            records: submitted.records + released.records,
            bytes: submitted.bytes + released.bytes,
        }
    }

    /// When the oldest unsettled submission was made.
    pub fn oldest(&self) -> Option<Instant> {
        self.open.first_key_value().map(|(_, account)| account.opened)
    }

    pub fn enter(&mut self, custody: Custody, bytes: usize) {
        let load = self.load(custody);
        load.records += 1;
        load.bytes += bytes;
    }

    /// The sequences of the batch's records.
    pub fn sequences(&self, batch: &Batch) -> impl Iterator<Item = &Sequence> {
        let accounts = batch.runs().filter_map(|run| self.open.get(&run[0].origin.submission));
        accounts.map(|account| &account.sequence)
    }

    pub fn deliver(&mut self, batch: &Batch) {
        self.totals.delivered += batch.records.len() as u64;
        self.meter.sent(&batch.target, batch.records.len(), batch.wire.len());
        self.leave(batch);
    }

    /// Lets go of records that were not delivered.
    pub fn discard(&mut self, batch: &Batch, outcome: &Outcome) {
        for slot in &batch.records {
            self.note(slot.origin, batch.custody, outcome.clone());
        }
        self.leave(batch);
    }

    /// Lets go of records that the keeper has stored.
    pub fn keep(&mut self, batch: &Batch) {
        self.totals.kept += batch.records.len() as u64;
        if batch.fault.is_some() {
            batch.records.iter().for_each(|_| self.meter.error("record_failed"));
        }
        batch.records.iter().for_each(|slot| self.report(slot.origin, Outcome::Handled));
        self.leave(batch);
    }

    pub fn hand_back(&mut self, batch: &Batch, records: impl Iterator<Item = Unsent>) {
        for (slot, unsent) in batch.records.iter().zip(records) {
            self.note_unsent(slot.origin, unsent);
        }
        self.leave(batch);
    }

    /// Writes down the outcome of a record that was not delivered.
    pub fn note(&mut self, origin: Origin, custody: Custody, outcome: Outcome) {
        // Otherwise it stays with the keeper.
        if custody != Custody::Released || outcome.failure().is_none() {
            *match outcome {
                Outcome::Delivered => &mut self.totals.delivered,
                Outcome::Skipped => &mut self.totals.skipped,
                Outcome::Handled => &mut self.totals.handled,
                Outcome::Failed(_) | Outcome::Blocked(_) => &mut self.totals.failed,
            } += 1;
            self.meter.discarded(&outcome);
        }
        self.report(origin, outcome);
    }

    pub fn note_unsent(&mut self, origin: Origin, unsent: Unsent) {
        self.report(origin, self.recalled.clone());
        if let Some(account) = self.open.get_mut(&origin.submission) {
            account.report.unsent.push((origin.index, unsent));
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
        Totals { held: self.unsettled().records as u64, ..self.totals }
    }

    fn load(&mut self, custody: Custody) -> &mut Load {
        if custody == Custody::Released { &mut self.released } else { &mut self.submitted }
    }

    fn report(&mut self, origin: Origin, outcome: Outcome) {
        if let Some(account) = self.open.get_mut(&origin.submission) {
            account.report.exceptions.push((origin.index, outcome));
        }
    }

    fn leave(&mut self, batch: &Batch) {
        let load = self.load(batch.custody);
        load.records -= batch.records.len();
        load.bytes -= batch.records.iter().map(|slot| slot.bytes).sum::<usize>();
        batch.runs().for_each(|run| self.count_down(run[0].origin.submission, run.len()));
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
            report.unsent.sort_by_key(|(index, _)| *index);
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
