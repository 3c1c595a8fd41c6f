//! The whole sink as a state machine: records and answers go in, [`Job`]s come out.
//!
//! It does no I/O and reads no clock. [`admission`] takes records in and [`replies`] acts on
//! answers; between them the [`scheduler`] orders batches and the [`ledger`] keeps the accounts.

mod admission;
mod batch;
mod lane;
mod ledger;
mod pacer;
mod replies;
mod route;
mod scheduler;
mod uplink;

use std::{collections::VecDeque, sync::Arc};

pub(crate) use admission::Admission;
pub(crate) use batch::Batch;
use batch::Origin;
use foldhash::HashMap;
use ledger::Ledger;
use scheduler::Scheduler;
use tokio::{sync::oneshot, time::Instant};

use crate::{Destination, Failure, Outcome, Settings, SinkError, Totals, meter::Meter};

/// Work for the driver, which reports back through `on_reply` or `on_handled`.
#[derive(Debug)]
pub(crate) enum Job {
    Call(Batch),
    Handle(Failure, FaultyRecord),
}

/// A held record that is with the failure handler.
#[derive(Debug)]
pub(crate) struct FaultyRecord {
    origin: Origin,
    bytes: usize,
    /// The lane that waits for it, if it had been sent.
    lane: Option<usize>,
}

#[derive(Debug)]
pub(crate) struct Engine {
    settings: Arc<Settings>,
    /// Records choose their destinations, so a missing one does not fail the sink.
    routed_per_record: bool,
    scheduler: Scheduler,
    ledger: Ledger,
    faulty: VecDeque<(Failure, FaultyRecord)>,
    /// Destinations that outlasted the recovery budget, and when they were last missing.
    given_up: HashMap<Destination, Instant>,
    consecutive_rejections: u32,
    rng: fastrand::Rng,
    error: Option<SinkError>,
}

impl Engine {
    pub fn new(settings: Arc<Settings>, routed_per_record: bool) -> Self {
        Self {
            routed_per_record,
            scheduler: Scheduler::new(Arc::clone(&settings)),
            ledger: Ledger::new(Meter::new(settings.telemetry.clone())),
            faulty: VecDeque::new(),
            given_up: HashMap::default(),
            consecutive_rejections: 0,
            rng: settings.seed.map_or_else(fastrand::Rng::new, fastrand::Rng::with_seed),
            error: None,
            settings,
        }
    }

    pub fn next_job(&mut self, now: Instant) -> Option<Job> {
        self.error().ok()?;
        let handle = self.faulty.pop_front().map(|(failure, record)| Job::Handle(failure, record));
        handle.or_else(|| self.scheduler.next(now).map(Job::Call))
    }

    /// When there may be a job that no answer or record has to bring about.
    pub fn wake_at(&self, now: Instant) -> Option<Instant> {
        if self.faulty.is_empty() { self.scheduler.wake_at(now) } else { Some(now) }
    }

    pub fn on_handled(&mut self, record: FaultyRecord) {
        self.ledger.release(record.origin, record.bytes, Outcome::Handled);
        record.lane.into_iter().for_each(|lane| self.scheduler.finish(lane));
    }

    pub fn hurry(&mut self) {
        self.scheduler.hurry();
    }

    /// Sends partial batches, and resolves when everything submitted so far is settled.
    pub fn flush(&mut self) -> oneshot::Receiver<()> {
        self.scheduler.hurry();
        self.ledger.flush()
    }

    /// Stops for good. The first error is the one that everybody sees.
    pub fn fail(&mut self, error: SinkError) {
        self.ledger.fail(self.error.get_or_insert(error));
    }

    pub fn error(&self) -> Result<(), SinkError> {
        self.error.clone().map_or(Ok(()), Err)
    }

    /// The sink's error, or else a failure that no receipt has shown.
    pub fn take_error(&self) -> Result<(), SinkError> {
        self.error().and_then(|()| self.ledger.unheard.take())
    }

    pub fn totals(&self) -> Totals {
        self.ledger.totals()
    }

    pub fn update_gauges(&self) {
        self.ledger.meter.levels(
            self.ledger.held_records,
            self.ledger.held_bytes,
            self.scheduler.parked_records,
        );
    }
}
