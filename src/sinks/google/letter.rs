//! Dead letters: how they are written, and how they are read back.
//!
//! Users keep these, so a change of format needs a new `version` and must go on reading the old.

use std::sync::Arc;

use chrono::Utc;
use serde::Deserialize;
use serde_json::{Value, json};
use snafu::{OptionExt, ResultExt, Snafu, ensure};
use vector_gcp_component::{Meter, Output};
use vector_gcp_config::RevealError;
use vector_gcp_event::{Ack, Batch, Event, Sender};
use vector_gcp_sink::{Destination, Failure, FailurePolicy, RecordError};

use super::{
    Api, Content, Record, Router,
    original::Original,
    seal::{Seal, VERSIONS, has_known_version, parse_by_field},
};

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
    let mut letter = address::<A>(body, id, failure.destination.as_ref());
    letter["status"] = json!(failure.cause.status());
    letter["reason"] = json!(failure.reason);
    let mut letter = vrl::value::Value::from(seal.close(letter));
    letter.insert(vrl::path!("timestamp"), Utc::now());
    Event::log(letter)
}

/// Adds to a record or an event where it comes from and was going.
pub(super) fn address<A: Api>(
    mut body: Value,
    id: &str,
    destination: Option<&Destination>,
) -> Value {
    body["component"] = json!(id);
    body["component_type"] = json!(A::TYPE);
    body["destination"] = json!(destination.map(Destination::name));
    body
}

/// A dead letter that has been read back.
pub struct Letter(pub(super) Body);

pub(super) enum Body {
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
    #[snafu(display("its `version` is {found}, and this release reads up to {}", VERSIONS.end()))]
    Version { found: Value },
    #[snafu(transparent)]
    Secret { source: RevealError },
    #[snafu(display("it has neither an `event`, nor a `message` or `task` with a `destination`"))]
    Empty,
    #[snafu(display("it is from a `{found}` sink, and this is a `{own}` sink"))]
    OtherType { found: String, own: &'static str },
    #[snafu(display("its `destination` is not valid: {}", error.reason()))]
    InvalidDestination { error: RecordError },
    #[snafu(display("its `destination` is {destination}, but this sink would send it to {here}"))]
    Elsewhere { destination: Destination, here: Destination },
}

impl Letter {
    /// A letter cannot take its record out of the sink's project, or bring one in.
    pub(super) fn parse<A: Api>(line: &[u8], api: &A, seal: &Seal) -> Result<Self, LetterError> {
        let letter = Self::read::<A>(line, seal)?;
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

    /// The same for a letter of any project.
    pub(super) fn read<A: Api>(line: &[u8], seal: &Seal) -> Result<Self, LetterError> {
        let letter = parse_by_field(line).context(SyntaxSnafu)?;
        ensure!(has_known_version(&letter), VersionSnafu { found: letter["version"].clone() });
        let Written { component_type, destination, message, original } =
            Written::deserialize(seal.open(letter)?).context(SyntaxSnafu)?;
        ensure!(component_type == A::TYPE, OtherTypeSnafu { found: component_type, own: A::TYPE });
        let Some((record, destination)) = message.zip(destination.map(Destination::new)) else {
            return Ok(Self(Body::Event(original.into_event().context(EmptySnafu)?)));
        };
        Ok(Self(Body::Encoded { destination, record }))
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
