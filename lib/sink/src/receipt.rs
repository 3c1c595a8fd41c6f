//! What became of the records of one submission.

use std::{
    pin::Pin,
    sync::{Arc, Mutex, PoisonError},
    task::{Context, Poll},
};

use tokio::sync::oneshot;

use crate::{Failure, SinkError, Unsent};

/// What became of one record.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// The service stored it.
    Delivered,
    /// The serializer chose not to send it.
    Skipped,
    /// It was at fault, and the failure handler took it; or the keeper has it.
    Handled,
    /// It was not delivered, and would fail again.
    Failed(Arc<Failure>),
    /// It was not sent, so that it would not overtake this failed record on its ordering key, or
    /// because its destination is [unavailable](Failure::unavailability). It can be submitted again.
    Blocked(Arc<Failure>),
}

impl Outcome {
    /// The failure that kept the record from being settled, if any did.
    pub fn failure(&self) -> Option<&Arc<Failure>> {
        match self {
            Self::Failed(failure) | Self::Blocked(failure) => Some(failure),
            Self::Delivered | Self::Skipped | Self::Handled => None,
        }
    }
}

/// The outcomes of one submission.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub(crate) len: usize,
    /// Sorted by index.
    pub(crate) exceptions: Vec<(usize, Outcome)>,
    /// Sorted by index.
    pub(crate) unsent: Vec<(usize, Unsent)>,
}

impl Report {
    /// Every record's outcome, in the order of submission.
    pub fn outcomes(&self) -> impl Iterator<Item = &Outcome> {
        let mut exceptions = self.exceptions.iter().peekable();
        (0..self.len).map(move |index| {
            exceptions
                .next_if(|(at, _)| *at == index)
                .map_or(&Outcome::Delivered, |(_, outcome)| outcome)
        })
    }

    /// The index and outcome of each record that was not [`Delivered`](Outcome::Delivered).
    pub fn exceptions(&self) -> &[(usize, Outcome)] {
        &self.exceptions
    }

    /// The records that a [`recall`](crate::Writer::recall) handed back, with their indexes. Their
    /// outcome is [`Blocked`](Outcome::Blocked).
    pub fn unsent(&self) -> &[(usize, Unsent)] {
        &self.unsent
    }

    /// The first failure; with `None`, the whole submission may be acknowledged.
    pub fn first_failure(&self) -> Option<&Arc<Failure>> {
        self.exceptions.iter().find_map(|(_, outcome)| outcome.failure())
    }
}

/// How many records have met each fate since the sink was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// Stored by the service.
    pub delivered: u64,
    /// Left out by the serializer.
    pub skipped: u64,
    /// Taken by the failure handler.
    pub handled: u64,
    /// Stored by the keeper.
    pub kept: u64,
    /// Failed or blocked.
    pub failed: u64,
    /// Still in the sink.
    pub held: u64,
}

/// The first failure that no receipt has shown to anybody.
#[derive(Clone, Debug, Default)]
pub(crate) struct Unheard(Arc<Mutex<Option<Arc<Failure>>>>);

impl Unheard {
    pub fn note(&self, report: &Report) {
        if let Some(failure) = report.first_failure() {
            self.0
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .get_or_insert_with(|| Arc::clone(failure));
        }
    }

    pub fn take(&self) -> Result<(), SinkError> {
        let failure = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        failure.map_or(Ok(()), |failure| Err(SinkError::Undelivered { failure }))
    }
}

/// Resolves when every record of a submission has its outcome.
///
/// Dropping it cancels nothing: a failure that it would have shown is returned by the next
/// [`flush`](crate::Writer::flush) instead.
#[derive(Debug)]
pub struct Receipt {
    pub(crate) report: oneshot::Receiver<Result<Report, SinkError>>,
    pub(crate) unheard: Unheard,
}

impl Future for Receipt {
    type Output = Result<Report, SinkError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.report)
            .poll(context)
            .map(|report| report.unwrap_or(Err(SinkError::Aborted)))
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        self.report.close();
        if let Ok(Ok(report)) = self.report.try_recv() {
            self.unheard.note(&report);
        }
    }
}
