//! The handle through which records enter an open sink.

use std::{fmt, sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use tokio::sync::Mutex;
use tracing::Instrument;

use crate::{
    Custody, Encoded, EncodedRecord, Health, Keeper, Receipt, Report, Routing, Sequence,
    Serializer, Service, Settings, SinkError, Totals, Unsent,
    driver::{Lifeline, Shared, drive},
    engine::{Admission, Engine},
    request_builder::{Encode, RequestBuilder},
};

/// An open sink. Clones share it.
///
/// Call [`flush`](Self::flush) before the program ends. When the last clone is dropped the sink
/// goes on delivering what it holds, but only for as long as the runtime lives.
pub struct Writer<T>(Arc<Inner<T>>);

struct Inner<T> {
    builder: Box<dyn Encode<T>>,
    check: Box<dyn Fn() -> BoxFuture<'static, Health> + Send + Sync>,
    shared: Arc<Shared>,
    /// Submissions enter whole and in the order they were made.
    turn: Mutex<()>,
}

impl<T: 'static> Writer<T> {
    /// Starts a sink on the present Tokio runtime.
    pub fn spawn(
        routing: Routing<T>,
        serializer: impl Serializer<T>,
        service: impl Service,
        settings: Settings,
    ) -> Self {
        let (settings, service) = (Arc::new(settings), Arc::new(service));
        let shared =
            Arc::new(Shared::new(Engine::new(Arc::clone(&settings), routing.fixed().is_none())));
        let driver =
            drive(Lifeline(Arc::clone(&shared)), Arc::clone(&service), settings.policy.clone());
        tokio::spawn(driver.in_current_span());
        let check = Box::new(move || {
            let service = Arc::clone(&service);
            async move { service.check().await }.boxed()
        });
        let builder = Box::new(RequestBuilder::new(routing, serializer, &settings));
        Self(Arc::new(Inner { builder, check, shared, turn: Mutex::new(()) }))
    }

    /// Encodes the records, waits until the sink has room for them all, and returns their receipt.
    ///
    /// Records of one ordering key are delivered in the order of submission. If the future is
    /// dropped early, a first part of the records may still be sent.
    pub fn submit(
        &self,
        records: impl AsRef<[T]>,
    ) -> impl Future<Output = Result<Receipt, SinkError>> + Send {
        self.submit_encoded(self.encode(records.as_ref(), &Sequence::default()))
    }

    /// Sends partial batches and waits until everything submitted before is settled.
    ///
    /// A failed record whose receipt was dropped unread is an error here, once.
    pub async fn flush(&self) -> Result<(), SinkError> {
        let flushed = {
            let _turn = self.0.turn.lock().await;
            self.0.shared.update(|engine, _| engine.error().map(|()| engine.flush()))?
        };
        // If the sink fails instead, the next line has the reason.
        flushed.await.ok();
        self.0.shared.update(|engine, _| engine.take_error())
    }

    /// Sends partial batches without waiting for them to fill.
    pub fn hurry(&self) {
        self.0.shared.update(|engine, _| engine.hurry());
    }

    /// Finds out whether the sink can write to the destinations that are known in advance.
    pub fn check_health(&self) -> impl Future<Output = Health> + Send + use<T> {
        (self.0.check)()
    }

    /// How many records have met each fate.
    pub fn totals(&self) -> Totals {
        self.0.shared.totals()
    }

    /// Stops at once. Every open receipt resolves to [`SinkError::Aborted`].
    pub fn abort(&self) {
        self.0.shared.abort();
    }

    /// Makes the sink one of a service, which no refusal and no record can fail. Call it first.
    ///
    /// A destination that has spent a budget is then *failing*, and is tried until it recovers.
    pub fn keep_running(&self) {
        self.0.shared.update(|engine, _| engine.is_service = true);
    }

    /// Names the keeper of the records that have [`Custody::Keeper`]. Call it before they come.
    pub fn set_keeper(&self, keeper: Arc<dyn Keeper>) {
        self.0.shared.update(|engine, _| engine.keeper = Some(keeper));
    }

    /// Begins no more calls, gives those in flight `grace` to end, and resolves every receipt.
    ///
    /// Each unsettled record is in its report's [`unsent`](Report::unsent), as are those of a
    /// submission that is waiting for room or comes later. A successor that
    /// [resubmits](Self::resubmit) them, report by report, keeps their order.
    pub async fn recall(&self, grace: Duration) {
        let shared = &self.0.shared;
        let ended = shared.update(|engine, now| engine.begin_recall(now + grace));
        shared.wake_all();
        ended.await.ok();
    }

    /// The first half of [`submit`](Self::submit), for callers that store records before sending,
    /// or whose [`Sequence`] is longer than one submission.
    pub fn encode(&self, records: &[T], sequence: &Sequence) -> Encoded {
        self.encode_for(Custody::Nobody, records, sequence)
    }

    /// As [`encode`](Self::encode), for records that somebody can keep.
    pub fn encode_for(&self, custody: Custody, records: &[T], sequence: &Sequence) -> Encoded {
        self.0.builder.encode(records, Encoded::new(sequence, custody))
    }

    /// Takes back stored [`Encoded::records`]. A fixed destination replaces the stored one.
    pub fn restore<'a>(
        &self,
        custody: Custody,
        mut records: impl Iterator<Item = EncodedRecord<'a>>,
        sequence: &Sequence,
    ) -> Encoded {
        self.0.builder.restore(&mut records, Encoded::new(sequence, custody))
    }

    /// As [`restore`](Self::restore), for records that may be at fault.
    pub fn resubmit<'a>(
        &self,
        custody: Custody,
        mut records: impl Iterator<Item = &'a Unsent>,
        sequence: &Sequence,
    ) -> Encoded {
        self.0.builder.resubmit(&mut records, Encoded::new(sequence, custody))
    }

    /// The second half of [`submit`](Self::submit).
    pub async fn submit_encoded(&self, encoded: Encoded) -> Result<Receipt, SinkError> {
        let shared = &*self.0.shared;
        // Whoever has the turn may be waiting for released records to make room in the keeper.
        let _turn = match encoded.custody {
            Custody::Released => None,
            _ => Some(self.0.turn.lock().await),
        };
        let (admission, receipt) =
            shared.update(|engine, now| engine.error().map(|()| engine.begin(encoded, now)))?;
        let mut entering = Entering { shared, admission };
        while !shared.update(|engine, now| {
            engine.error().map(|()| engine.admit(&mut entering.admission, now))
        })? {
            shared.room.notified().await;
        }
        Ok(receipt)
    }

    /// Settles all but the [`Encoded::records`] and [`Encoded::placed_faults`], which the caller
    /// has stored and the report calls delivered. It does not wait behind other submissions.
    pub async fn settle_exceptions(&self, encoded: Encoded) -> Result<Report, SinkError> {
        self.0
            .shared
            .update(|engine, now| engine.error().map(|()| engine.admit_exceptions(encoded, now)))?
            .await
    }
}

/// Ends an admission even if its future is dropped.
struct Entering<'a> {
    shared: &'a Shared,
    admission: Admission,
}

impl Drop for Entering<'_> {
    fn drop(&mut self) {
        self.shared.update(|engine, _| engine.end(&mut self.admission));
    }
}

impl<T> Drop for Inner<T> {
    fn drop(&mut self) {
        self.shared.close();
    }
}

impl<T> Clone for Writer<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> fmt::Debug for Writer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").finish_non_exhaustive()
    }
}
