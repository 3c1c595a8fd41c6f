//! Dead letters: how they are written, and how they are read back.
//!
//! Users keep these, so a change of format needs a new `version` and must go on reading the old.

use std::sync::Arc;

use chrono::Utc;
use serde::Deserialize;
use serde_json::{Value, json};
use snafu::{OptionExt, ResultExt, Snafu, ensure};
use vector_gcp_core::{Ack, Batch, Event, Sender};
use vector_gcp_sink::{Destination, Failure, FailurePolicy, RecordError};

use super::{Api, Content, Record, Router, original::Original};
use crate::{telemetry::Meter, topology::Output};

const VERSION: u64 = 1;

/// Sends each failure to `output`, and counts it as handled once that has been settled.
pub(super) fn policy<A: Api>(output: Output, meter: &Meter) -> FailurePolicy {
    let shared = Arc::new((
        output,
        meter.id().to_owned(),
        meter.counter("sink_records_dead_lettered_total", &[]),
    ));
    FailurePolicy::handle(move |failure| {
        let shared = Arc::clone(&shared);
        async move {
            let (output, id, count) = &*shared;
            tracing::warn!("dead-lettering an event: {failure}");
            let (ack, verdict) = Ack::new(Sender::Told);
            output.send(Batch { events: vec![write::<A>(id, failure)], ack }).await;
            let verdict = verdict.await;
            if !verdict.is_delivered() {
                let reason = verdict
                    .failures
                    .first()
                    .map_or("its sink has stopped", |failure| &failure.reason);
                return Err(format!("`{id}.dead_letter` was not delivered: {reason}").into());
            }
            count.increment(1);
            Ok(())
        }
    })
}

fn write<A: Api>(id: &str, failure: Failure) -> Event {
    let mut letter = failure
        .record()
        .map(|record| json!({ A::RECORD: record }))
        .or(failure.original)
        .unwrap_or_default();
    letter["version"] = json!(VERSION);
    letter["component"] = json!(id);
    letter["component_type"] = json!(A::TYPE);
    letter["destination"] = json!(failure.destination.as_ref().map(Destination::name));
    letter["status"] = json!(failure.cause.status());
    letter["reason"] = json!(failure.reason);
    let mut letter = vrl::value::Value::from(letter);
    letter.insert(vrl::path!("timestamp"), Utc::now());
    Event::log(letter, 0)
}

/// A dead letter that has been read back.
pub struct Letter {
    pub component_type: String,
    body: Body,
}

enum Body {
    /// It goes through the sink's templates and codec again.
    Event(Event),
    Encoded {
        destination: Destination,
        record: Value,
    },
}

#[derive(Deserialize)]
struct Written {
    component_type: String,
    destination: Option<String>,
    #[serde(alias = "task")]
    message: Option<Value>,
    #[serde(flatten)]
    original: Original,
}

#[derive(Debug, Snafu)]
pub enum LetterError {
    #[snafu(display("not a dead letter, which is one JSON object on a line: {source}"))]
    Syntax { source: serde_json::Error },
    #[snafu(display("its `version` is {found}, and this release reads version {VERSION}"))]
    Version { found: Value },
    #[snafu(display("it has neither an `event`, nor a `message` or `task` with a `destination`"))]
    Empty,
}

impl Letter {
    pub fn parse(line: &[u8]) -> Result<Self, LetterError> {
        let letter: Value = serde_json::from_slice(line).context(SyntaxSnafu)?;
        ensure!(letter["version"] == VERSION, VersionSnafu { found: letter["version"].clone() });
        let Written { component_type, destination, message, original } =
            Written::deserialize(letter).context(SyntaxSnafu)?;
        let body = match message.zip(destination) {
            Some((record, destination)) => {
                Body::Encoded { destination: Destination::new(destination), record }
            }
            None => Body::Event(original.into_event().context(EmptySnafu)?),
        };
        Ok(Self { component_type, body })
    }

    /// A letter cannot take its record out of the sink's project.
    pub(super) fn resolve<A: Api>(&self, router: &Router<A>) -> Result<A::Name, RecordError> {
        match &self.body {
            Body::Event(event) => router.resolve(event),
            Body::Encoded { destination, .. } => {
                let name = router.api.name(destination.id())?;
                let here: Destination = name.clone().into();
                if here == *destination {
                    Ok(name)
                } else {
                    Err(RecordError::new(format_args!(
                        "its `destination` is {destination}, but this sink would send it to {here}"
                    )))
                }
            }
        }
    }
}

impl Record for Letter {
    fn content(&self) -> Content<'_> {
        match &self.body {
            Body::Event(event) => Content::Event(event),
            Body::Encoded { record, .. } => Content::Encoded(record),
        }
    }
}
