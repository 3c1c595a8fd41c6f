//! The part of a dead letter that holds an event which was never encoded.
//!
//! The event is plain JSON, for people to read and repair. What JSON cannot say is noted beside it
//! by JSON pointer, so that a replay sends what the first attempt would have.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use chrono::DateTime;
use serde::{Deserialize, Serialize};
use serde_json::json;
use vector_gcp_event::{Event, EventKind};
use vrl::value::Value;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Original {
    event: Option<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    event_metadata: Option<serde_json::Value>,
    /// The strings that stand for timestamps.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    timestamp_fields: BTreeSet<String>,
    /// The true content of strings that are not UTF-8.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    binary_fields: BTreeMap<String, Base64>,
}

#[derive(Serialize, Deserialize)]
struct Base64(#[serde(with = "vector_gcp_client::base64")] Bytes);

impl Original {
    pub fn of(event: &Event) -> Self {
        let mut parts = [event.value().into_owned(), event.metadata().into_owned()];
        let mut original = Self {
            event: Some(event.as_metric().map_or_else(|| json!(parts[0]), |metric| json!(metric))),
            event_metadata: (!parts[1].is_empty()).then(|| json!(parts[1])),
            ..Self::default()
        };
        for_each_leaf(&mut parts, |pointer, leaf| match leaf {
            Value::Timestamp(_) => original.timestamp_fields.extend([pointer]),
            Value::Bytes(bytes) if str::from_utf8(bytes).is_err() => {
                original.binary_fields.insert(pointer, Base64(bytes.clone()));
            }
            _ => {}
        });
        original
    }

    pub fn into_event(self) -> Option<Event> {
        let mut parts =
            [self.event?, self.event_metadata.unwrap_or_else(|| json!({}))].map(Value::from);
        for_each_leaf(&mut parts, |pointer, leaf| {
            let Some(text) = leaf.to_str_lossy() else { return };
            if self.timestamp_fields.contains(&pointer)
                && let Ok(time) = DateTime::parse_from_rfc3339(&text)
            {
                *leaf = Value::Timestamp(time.into());
            } else if let Some(Base64(bytes)) = self.binary_fields.get(&pointer)
                // Otherwise somebody has repaired it.
                && String::from_utf8_lossy(bytes) == text
            {
                *leaf = Value::Bytes(bytes.clone());
            }
        });
        let [value, metadata] = parts;
        Some(Event::tree(EventKind::Log, value, metadata))
    }
}

fn for_each_leaf([event, metadata]: &mut [Value; 2], mut visit: impl FnMut(String, &mut Value)) {
    let mut pending = vec![("/event".to_owned(), event), ("/event_metadata".to_owned(), metadata)];
    while let Some((pointer, value)) = pending.pop() {
        let below = |key: &str| format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
        match value {
            Value::Object(fields) => {
                pending.extend(fields.iter_mut().map(|(key, field)| (below(key), field)))
            }
            Value::Array(items) => pending.extend(
                items.iter_mut().enumerate().map(|(at, item)| (below(&at.to_string()), item)),
            ),
            leaf => visit(pointer, leaf),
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
        let mut written = json!(Original::of(&event));
        assert_eq!(read(written.clone()).into_parts(), (value, value!({"at": time})));

        written["event"] = json!({ "a/b": ["repaired"] });
        assert_eq!(read(written).into_parts().0, value!({"a/b": ["repaired"]}));
    }
}
