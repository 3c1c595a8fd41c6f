//! A Google sink's dead letters: how they are sent out, and where they go when they come back.

use std::sync::Arc;

use chrono::Utc;
use serde_json::json;
use snafu::{Snafu, ensure};
use vector_gcp_component::{Meter, Output};
use vector_gcp_event::{Ack, Batch, Event, Sender};
use vector_gcp_sink::{Destination, Failure, FailurePolicy, RecordError};

use super::{Api, Content, Record, Router};
use crate::sinks::letter::{self, Body, ReadError, Seal};

/// Sends each failure to `output`, and counts it as handled once that has been settled.
pub(super) fn policy<A: Api>(output: Output, meter: &Meter, seal: Seal) -> FailurePolicy {
    let shared = Arc::new((
        output,
        seal,
        meter.id().to_owned(),
        meter.counter("sink_records_dead_lettered_total", &[]),
    ));
    FailurePolicy::handle(move |failure| {
        let shared = Arc::clone(&shared);
        async move {
            let (output, seal, id, count) = &*shared;
            tracing::warn!("dead-lettering an event: {failure}");
            let (ack, verdict) = Ack::new(Sender::Told);
            output.send(Batch { events: vec![write::<A>(id, failure, seal)], ack }).await;
            let verdict = verdict.await;
            if !verdict.is_delivered() {
                let reason = verdict
                    .failures()
                    .next()
                    .map_or("its sink has stopped", |failure| &failure.reason);
                return Err(format!("`{id}.dead_letter` was not delivered: {reason}").into());
            }
            count.increment(1);
            Ok(())
        }
    })
    .durable()
}

fn write<A: Api>(id: &str, failure: Failure, seal: &Seal) -> Event {
    let record = failure.record().map(|record| json!({ A::RECORD: record }));
    let body = record.or(failure.original).unwrap_or_default();
    let mut letter = letter::address(body, A::TYPE, id, failure.destination.as_ref());
    letter["status"] = json!(failure.cause.status());
    letter["reason"] = json!(failure.reason);
    let mut letter = vrl::value::Value::from(seal.close(letter));
    letter.insert(vrl::path!("timestamp"), Utc::now());
    Event::log(letter)
}

/// A dead letter that has been read back.
pub struct Letter(pub(super) Body);

#[derive(Debug, Snafu)]
pub enum LetterError {
    #[snafu(transparent)]
    Read { source: ReadError },
    #[snafu(display("its `destination` is not valid: {}", error.reason()))]
    InvalidDestination { error: RecordError },
    #[snafu(display("its `destination` is {destination}, but this sink would send it to {here}"))]
    Elsewhere { destination: Destination, here: Destination },
}

impl Letter {
    /// A letter cannot take its record out of the sink's project, or bring one in.
    pub(super) fn parse<A: Api>(line: &[u8], api: &A, seal: &Seal) -> Result<Self, LetterError> {
        let letter = Self(letter::read(line, A::TYPE, seal)?);
        if let Body::Encoded { destination, .. } = &letter.0 {
            let name = api.name(destination.id());
            let here: Destination =
                name.map_err(|error| LetterError::InvalidDestination { error })?.into();
            ensure!(
                here == *destination,
                ElsewhereSnafu { destination: destination.clone(), here }
            );
        }
        Ok(letter)
    }

    pub(super) fn resolve<A: Api>(&self, router: &Router<A>) -> Result<A::Name, RecordError> {
        match &self.0 {
            Body::Event(event) => router.resolve(event),
            Body::Encoded { destination, .. } => router.api.name(destination.id()),
        }
    }
}

impl Record for Letter {
    fn content(&self) -> Content<'_> {
        match &self.0 {
            Body::Event(event) => Content::Event(event),
            Body::Encoded { record, .. } => Content::Encoded(record),
        }
    }
}
