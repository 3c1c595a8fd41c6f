//! The part of a dead letter that holds an event which was never encoded.
//!
//! The event is plain JSON, for people to read and repair. What JSON cannot say is noted beside it
//! by JSON pointer, so that a replay sends what the first attempt would have.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use chrono::DateTime;
use serde::{Deserialize, Serialize};
use serde_json::json;
use vector_gcp_codec::{encode::EncodeError, template::RenderError};
use vector_gcp_event::{Event, EventKind, TooLong, escaped_len};
use vector_gcp_sink::RecordError;
use vrl::value::Value;

use vector_gcp_component::BoxError;

/// In an event larger than this, strings that JSON would make much longer are packed.
const LARGE_EVENT_BYTES: usize = 1 << 20;
const MIN_PACKED_BYTES: usize = 64;

/// An error about one option's value for `event`, which a dead letter can then hold.
pub fn event_error(event: &Event, option: &str, error: impl Into<BoxError>) -> RecordError {
    let error = error.into();
    let is_too_long = error.is::<TooLong>()
        || matches!(error.downcast_ref(), Some(EncodeError::TooLong { .. }))
        || matches!(error.downcast_ref(), Some(RenderError::TooLong { .. }));
    let refuse = if is_too_long { RecordError::over_limit } else { RecordError::new };
    refuse(format!("`{option}`: {error}")).with_original(Original::of(event))
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Original {
    /// With `packed_fields` it is written as `packed_event`, so that a release which knows nothing
    /// of them refuses the letter and does not send the event without them.
    #[serde(skip_serializing, alias = "packed_event")]
    event: Option<serde_json::Value>,
    #[serde(skip_serializing)]
    event_metadata: Option<serde_json::Value>,
    /// The strings that stand for timestamps.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    timestamp_fields: BTreeSet<String>,
    /// The true content of strings that are not UTF-8.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    binary_fields: BTreeMap<String, Base64>,
    /// The content of strings that the event shows as empty.
    #[serde(skip_serializing)]
    packed_fields: BTreeMap<String, Base64>,
}

#[derive(Serialize, Deserialize)]
struct Base64(#[serde(with = "vector_gcp_client::base64")] Bytes);

impl Original {
    /// Each string is copied once, since one may be as long as a whole request.
    pub fn of(event: &Event) -> serde_json::Value {
        let mut parts = [event.value().into_owned(), event.metadata().into_owned()];
        let is_large = event.as_metric().is_none() && event.estimated_size() > LARGE_EVENT_BYTES;
        let (mut notes, mut packed) = (Self::default(), serde_json::Map::new());
        for_each_leaf(&mut parts, |pointer, leaf| match leaf.as_bytes() {
            Some(bytes) if is_large && is_worth_packing(bytes, pointer) => {
                packed.insert(pointer.into(), base64_simd::STANDARD.encode_to_string(bytes).into());
                *leaf = "".into();
            }
            Some(bytes) if str::from_utf8(bytes).is_err() => {
                notes.binary_fields.insert(pointer.into(), Base64(bytes.clone()));
            }
            _ => notes.timestamp_fields.extend(leaf.is_timestamp().then(|| pointer.into())),
        });

        let (mut written, [fields, metadata]) = (json!(notes), parts);
        written[if packed.is_empty() { "event" } else { "packed_event" }] =
            event.as_metric().map_or_else(|| json!(fields), |metric| json!(metric));
        if !packed.is_empty() {
            written["packed_fields"] = packed.into();
        }
        if !metadata.is_empty() {
            written["event_metadata"] = json!(metadata);
        }
        written
    }

    pub fn into_event(self) -> Option<Event> {
        let mut parts =
            [self.event?, self.event_metadata.unwrap_or_else(|| json!({}))].map(Value::from);
        for_each_leaf(&mut parts, |pointer, leaf| {
            let Some(text) = leaf.to_str_lossy() else { return };
            // A string that is no longer as it was written has been repaired, and is kept.
            let packed = self.packed_fields.get(pointer).filter(|_| text.is_empty());
            let binary = (self.binary_fields.get(pointer))
                .filter(|Base64(bytes)| String::from_utf8_lossy(bytes) == text);
            if self.timestamp_fields.contains(pointer)
                && let Ok(time) = DateTime::parse_from_rfc3339(&text)
            {
                *leaf = Value::Timestamp(time.into());
            } else if let Some(Base64(bytes)) = packed.or(binary) {
                *leaf = Value::Bytes(bytes.clone());
            }
        });
        let [value, metadata] = parts;
        Some(Event::tree(EventKind::Log, value, metadata))
    }
}

fn is_worth_packing(bytes: &[u8], pointer: &str) -> bool {
    let packed_len = base64_simd::STANDARD.encoded_length(bytes.len()) + pointer.len();
    bytes.len() >= MIN_PACKED_BYTES
        && (str::from_utf8(bytes).is_err() || escaped_len(bytes) > packed_len)
}

/// Every leaf's pointer is built in one buffer, since each repeats all the names above it.
fn for_each_leaf([event, metadata]: &mut [Value; 2], mut visit: impl FnMut(&str, &mut Value)) {
    let mut pointer = String::new();
    let mut pending =
        vec![(0, "event".to_owned(), event), (0, "event_metadata".to_owned(), metadata)];
    while let Some((parent, key, value)) = pending.pop() {
        pointer.truncate(parent);
        pointer.extend(["/", &key.replace('~', "~0").replace('/', "~1")]);
        let here = pointer.len();
        match value {
            Value::Object(fields) => {
                pending.extend(fields.iter_mut().map(|(key, field)| (here, key.to_string(), field)))
            }
            Value::Array(items) => pending.extend(
                items.iter_mut().enumerate().map(|(at, item)| (here, at.to_string(), item)),
            ),
            leaf => visit(&pointer, leaf),
        }
    }
}

#[cfg(test)]
mod tests {
    use vrl::value;

    use super::*;

    #[test]
    fn an_event_comes_back_exactly_but_for_what_was_repaired() {
        let (binary, time) = (Bytes::from_static(b"\xff"), DateTime::from_timestamp(1, 5).unwrap());
        let value = value!({"a/b": [(binary.clone())], "a": {"b": ["\u{fffd}"]}, "text": "1970-01-01T00:00:00Z"});
        let event = Event::tree(EventKind::Log, value.clone(), value!({"at": time}));
        let read =
            |written| serde_json::from_value::<Original>(written).unwrap().into_event().unwrap();
        let mut written = Original::of(&event);
        assert_eq!(read(written.clone()).into_parts(), (value, value!({"at": time})));

        written["event"] = json!({ "a/b": ["repaired"] });
        assert_eq!(read(written).into_parts().0, value!({"a/b": ["repaired"]}));
    }
}
