//! Acts on the service's answers: settle, retry, bisect, redirect, or fail.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{Batch, Engine, FaultyRecord, batch::Failures};
use crate::{Budget, Cause, Failure, Outcome, RecordError, Refusal, RefusalKind, SinkError};

/// A destination that has spent the recovery budget gets no new one until it has been left alone
/// for this long, so that each of its batches does not wait the budget out again.
const INCIDENT: Duration = Duration::from_secs(60);
const MAX_INCIDENTS: usize = 1024;

/// For calls that the service never began. Past it, which takes about 10 s, that is an outage.
const UNPROCESSED: Budget = Budget::from_millis(5, 1000, 18);

/// A service that asks for a longer wait is asked again after this one.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);

impl Engine {
    pub fn on_reply(
        &mut self,
        batch: Batch,
        reply: Result<(), Refusal>,
        took: Duration,
        now: Instant,
    ) {
        let refusal = reply.err();
        self.ledger.meter.attempt(refusal.as_ref().map_or("OK", |refusal| refusal.status), took);
        self.scheduler.answered(&batch, refusal.as_ref().map(|refusal| refusal.kind), took);
        match refusal {
            Some(refusal) => self.on_refusal(batch, refusal, now),
            None => {
                self.consecutive_rejections = 0;
                self.given_up.remove(&batch.target);
                self.ledger.deliver(&batch);
                self.scheduler.finish(batch.lane);
            }
        }
    }

    fn on_refusal(&mut self, mut batch: Batch, refusal: Refusal, now: Instant) {
        use RefusalKind::{
            Denied, Fatal, Gone, Missing, Overloaded, Rejected, TimedOut, Transient, Unprocessed,
        };

        if refusal.kind == Unprocessed {
            batch.failures.unprocessed = batch.failures.unprocessed.saturating_add(1);
            if let Some(wait) = UNPROCESSED.wait(batch.failures.unprocessed, &mut self.rng) {
                return self.scheduler.park(batch, now + wait);
            }
        } else {
            batch.failures.unprocessed = 0;
        }
        if refusal.kind == TimedOut {
            // The uplink's limit may have recovered by its next attempt, through smaller calls.
            batch.max_bytes = batch.wire.len() / 2;
        }
        self.ledger.meter.error("request_failed");
        let (failed, budget) = match refusal.kind {
            Transient | Overloaded | TimedOut | Unprocessed => {
                (&mut batch.failures.transient, &self.settings.transient)
            }
            _ => (&mut batch.failures.recovery, &self.settings.recovery),
        };
        *failed = failed.saturating_add(1);
        let asked = refusal.retry_after.unwrap_or_default().min(MAX_RETRY_AFTER);
        let wait = budget.wait(*failed, &mut self.rng).map(|wait| wait.max(asked));
        let given_up =
            self.given_up.get(&batch.target).is_some_and(|since| now < *since + INCIDENT);
        match (refusal.kind, wait.filter(|_| !(refusal.kind == Missing && given_up))) {
            (Rejected, _) => self.on_rejection(batch, refusal),
            (Transient | Overloaded | TimedOut | Unprocessed | Denied | Missing, Some(wait)) => {
                self.scheduler.park(batch, now + wait)
            }
            (Missing | Gone, _) if self.is_records_choice(&batch) => {
                self.on_gone(batch, &refusal, now)
            }
            (
                Transient | Overloaded | TimedOut | Unprocessed | Denied | Missing | Gone | Fatal,
                _,
            ) => self.fail(SinkError::Refused {
                destination: batch.target,
                attempts: batch.failures.transient.saturating_add(batch.failures.recovery),
                refusal: Box::new(refusal),
            }),
        }
    }

    fn is_records_choice(&self, batch: &Batch) -> bool {
        self.routed_per_record && self.settings.fallback.as_ref() != Some(&batch.target)
    }

    fn on_gone(&mut self, mut batch: Batch, refusal: &Refusal, now: Instant) {
        if self.given_up.len() >= MAX_INCIDENTS {
            self.given_up.clear();
        }
        self.given_up.insert(batch.target.clone(), now);
        if let Some(fallback) = &self.settings.fallback {
            // It stays in its lane, and so keeps its place among the records of its key.
            (batch.target, batch.failures) = (fallback.clone(), Failures::default());
            self.scheduler.requeue(batch.lane, [batch]);
        } else {
            let failure = Failure::new(
                Some(batch.target.clone()),
                Cause::Unroutable,
                RecordError::new(refusal),
            );
            self.fail_batch(&batch, failure);
        }
    }

    fn on_rejection(&mut self, batch: Batch, refusal: Refusal) {
        let [culprit] = batch.records[..] else {
            return self.scheduler.requeue(batch.lane, batch.bisect());
        };
        let (cause, reason) = (Cause::Rejected(refusal.status), RecordError::new(refusal.message));
        let failure = Failure::new(Some(batch.target.clone()), cause, reason)
            .with_encoded(&batch.wire, self.settings.format);
        if !self.settings.policy.handles(cause) {
            return self.fail_batch(&batch, failure);
        }
        self.consecutive_rejections = self.consecutive_rejections.saturating_add(1);
        if self.consecutive_rejections == self.settings.max_consecutive_rejections {
            return self.fail(SinkError::Rejections {
                count: self.consecutive_rejections,
                last: Arc::new(failure),
            });
        }
        let record =
            FaultyRecord { origin: culprit.origin, bytes: culprit.bytes, lane: Some(batch.lane) };
        self.faulty.push_back((failure, record));
    }

    /// Fails the batch's records, and blocks those behind them on their key.
    fn fail_batch(&mut self, batch: &Batch, failure: Failure) {
        let failure = Arc::new(failure);
        let (partition, behind) = self.scheduler.evict(batch.lane).unzip();
        let failed = batch.records.iter().map(|slot| (slot, Outcome::Failed(Arc::clone(&failure))));
        let blocked = behind.iter().flatten().flat_map(|batch| &batch.records);
        for (slot, outcome) in
            failed.chain(blocked.map(|slot| (slot, Outcome::Blocked(Arc::clone(&failure)))))
        {
            if let Some((sequence, partition)) =
                self.ledger.sequence(slot.origin).zip(partition.clone())
            {
                sequence.break_key(partition, Arc::clone(&failure));
            }
            self.ledger.release(slot.origin, slot.bytes, outcome);
        }
        self.scheduler.finish(batch.lane);
    }
}
