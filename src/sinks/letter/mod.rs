//! The format of dead letters, in which held events are shown too.
//!
//! Users keep these, so a change of format needs a new `version` and must go on reading the old.

mod original;
mod seal;

pub use original::{Original, event_error};
pub use seal::{Seal, parse_by_field};
use seal::{VERSIONS, has_known_version};
use serde::Deserialize;
use serde_json::{Value, json};
use snafu::{OptionExt, ResultExt, Snafu, ensure};
use vector_gcp_config::RevealError;
use vector_gcp_event::Event;
use vector_gcp_sink::Destination;

/// What a letter holds.
pub enum Body {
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
pub enum ReadError {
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
}

/// Adds to a record or an event where it comes from and was going.
pub fn address(
    mut body: Value,
    sink_type: &str,
    id: &str,
    destination: Option<&Destination>,
) -> Value {
    body["component"] = json!(id);
    body["component_type"] = json!(sink_type);
    body["destination"] = json!(destination.map(Destination::name));
    body
}

/// Reads a letter that a sink of the type `own` wrote.
pub fn read(line: &[u8], own: &'static str, seal: &Seal) -> Result<Body, ReadError> {
    let letter = parse_by_field(line).context(SyntaxSnafu)?;
    ensure!(has_known_version(&letter), VersionSnafu { found: letter["version"].clone() });
    let Written { component_type, destination, message, original } =
        Written::deserialize(seal.open(letter)?).context(SyntaxSnafu)?;
    ensure!(component_type == own, OtherTypeSnafu { found: component_type, own });
    Ok(match message.zip(destination.map(Destination::new)) {
        Some((record, destination)) => Body::Encoded { destination, record },
        None => Body::Event(original.into_event().context(EmptySnafu)?),
    })
}
