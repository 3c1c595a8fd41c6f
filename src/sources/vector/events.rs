//! Turns a `PushEventsRequest` into events.

use bytes::Bytes;
use chrono::Utc;
use vector_gcp_event::{Event, EventKind, FieldPath, LogSchema, Position, SourceFields};
use vrl::{
    path,
    value::{ObjectMap, Value},
};

use super::{
    metrics,
    values::Values,
    wire::{Fields, WireError},
};
use vector_gcp_net::http::{Refusal, limits};

pub const SOURCE_TYPE: &str = "vector";

/// What even the smallest event costs once it is a tree.
const EVENT_BYTES: usize = 128;

/// Some of a request's events, which make a request of their own.
pub struct Piece {
    message: Bytes,
    events_before: usize,
    events: usize,
}

/// What the source does to each log.
pub enum Namespace {
    /// It gets the source's fields, and a root that is no object becomes its message.
    Legacy { fields: SourceFields, message_key: FieldPath },
    /// It stays as it is, and its metadata gets these.
    Vector { source_type: Value, now: Value },
}

pub fn cut(request: &Bytes) -> Result<Vec<Piece>, Refusal> {
    let (mut items, mut pieces) = (Fields(request), Vec::new());
    let (mut start, mut events_before, mut events) = (0, 0, 0);
    while items.next_item().map_err(|error| malformed(events_before + events, error))?.is_some() {
        events += 1;
        if events_before + events > limits::EVENTS {
            return Err(Refusal::TOO_MANY_EVENTS);
        }
        let end = request.len() - items.0.len();
        if end - start + events * EVENT_BYTES >= limits::PIECE_BYTES {
            pieces.push(Piece { message: request.slice(start..end), events_before, events });
            (start, events_before, events) = (end, events_before + events, 0);
        }
    }
    if events > 0 {
        pieces.push(Piece { message: request.slice(start..), events_before, events });
    }
    Ok(pieces)
}

fn malformed(index: usize, error: WireError) -> Refusal {
    Refusal::Malformed { place: format!("event {}", index + 1), problem: error.to_string() }
}

impl Namespace {
    pub fn new(log_namespace: bool, schema: &LogSchema) -> Self {
        if log_namespace {
            Self::Vector {
                source_type: Value::from_static_str(SOURCE_TYPE),
                now: Utc::now().into(),
            }
        } else {
            let fields = SourceFields::standard(schema, SOURCE_TYPE);
            Self::Legacy { fields, message_key: schema.message_key.clone() }
        }
    }

    pub fn decode(&self, piece: &Piece) -> Result<Vec<Event>, Refusal> {
        let (mut items, mut events) = (Fields(&piece.message), Vec::with_capacity(piece.events));
        while let Ok(Some(wrapper)) = items.next_item() {
            let event = self
                .event(&piece.message, wrapper)
                .map(|event| event.at(Position::nth(events.len() as u32)));
            events
                .push(event.map_err(|error| malformed(piece.events_before + events.len(), error))?);
        }
        Ok(events)
    }

    fn event(&self, owner: &Bytes, wrapper: &[u8]) -> Result<Event, WireError> {
        let mut values = Values::new(owner);
        match Fields(wrapper).last::<3>()? {
            [Some(log), ..] => {
                let [_, root, old, full] = Fields(log).last()?;
                let mut value = match root {
                    Some(root) => values.value(root, 0)?,
                    None => values.object(log, 0)?,
                };
                let mut metadata = metadata(&mut values, old, full)?;
                self.finish(&mut value, &mut metadata);
                Ok(Event::tree(EventKind::Log, value, metadata))
            }
            [_, Some(metric), _] => Ok(Event::metric(metrics::decode(metric)?)),
            [.., Some(trace)] => {
                let [_, old, full] = Fields(trace).last()?;
                let (value, metadata) =
                    (values.object(trace, 0)?, metadata(&mut values, old, full)?);
                Ok(Event::tree(EventKind::Trace, value, metadata))
            }
            _ => Err(WireError::NoEvent),
        }
    }

    fn finish(&self, value: &mut Value, metadata: &mut Value) {
        match self {
            Self::Legacy { fields, message_key } => {
                if !value.is_object() {
                    let root = std::mem::replace(value, ObjectMap::new().into());
                    value.insert(&**message_key, root);
                }
                fields.apply(value);
            }
            Self::Vector { source_type, now } => {
                metadata.insert(path!("vector", "source_type"), source_type.clone());
                metadata.insert(path!("vector", "ingest_timestamp"), now.clone());
            }
        }
    }
}

/// Vector sends the same value in an old field and in a fuller new one, whose other parts are
/// of no use here.
fn metadata(
    values: &mut Values<'_>,
    old: Option<&[u8]>,
    full: Option<&[u8]>,
) -> Result<Value, WireError> {
    let [value] = full.map_or(Ok([old]), |full| Fields(full).last())?;
    value.map_or_else(|| Ok(ObjectMap::new().into()), |value| values.value(value, 0))
}
