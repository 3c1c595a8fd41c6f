//! Messages, and what `Publish` requires of them.

use std::{borrow::Cow, collections::BTreeMap};

use bytes::Bytes;
use serde::{Serialize, Serializer};

use crate::{Status, json, names, proto::pubsub::PubsubMessage, status::require};

pub(crate) const MAX_MESSAGES: usize = 1000;
/// Of the whole request as protobuf, on either protocol.
pub(crate) const MAX_REQUEST_BYTES: usize = 10_000_000;
const MAX_ATTRIBUTES: usize = 100;
const MAX_KEY_BYTES: usize = 256;
const MAX_VALUE_BYTES: usize = 1024;
const MAX_ORDERING_KEY_BYTES: usize = 1024;
/// The reserved attribute keys that a publisher may send.
const TRACE_KEYS: [&str; 2] = ["googclient_traceparent", "googclient_tracestate"];

/// A Pub/Sub message.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Message {
    /// The topic's full name.
    pub topic: String,
    /// The id that the publisher was given. Empty until the message is stored.
    pub id: String,
    /// Empty for an unordered message.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub ordering_key: String,
    /// The attributes.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub attributes: BTreeMap<String, String>,
    /// The payload. Serialized as `data` if it is UTF-8, and as `data_base64` if not.
    #[serde(flatten, serialize_with = "data")]
    pub data: Bytes,
}

fn data<S: Serializer>(bytes: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
    json::payload("data", bytes, serializer)
}

impl Message {
    /// The payload as text, with anything that is not UTF-8 replaced.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.data)
    }

    pub(crate) fn from_proto(topic: &str, message: PubsubMessage) -> Self {
        Self {
            topic: topic.to_owned(),
            id: String::new(),
            ordering_key: message.ordering_key,
            attributes: message.attributes,
            data: message.data,
        }
    }

    /// Like Google's, these refusals do not say which message of the request is at fault.
    pub(crate) fn check(&self) -> Result<(), Status> {
        require!(
            !self.data.is_empty() || !self.attributes.is_empty(),
            "A message has neither data nor an attribute."
        );
        require!(
            self.ordering_key.len() <= MAX_ORDERING_KEY_BYTES,
            "An ordering key is over {MAX_ORDERING_KEY_BYTES} bytes."
        );
        require!(
            self.attributes.len() <= MAX_ATTRIBUTES,
            "A message has over {MAX_ATTRIBUTES} attributes."
        );
        for (key, value) in &self.attributes {
            require!(
                (1..=MAX_KEY_BYTES).contains(&key.len()),
                "An attribute key is empty or over {MAX_KEY_BYTES} bytes."
            );
            require!(
                !names::has_prefix(key, "goog") || TRACE_KEYS.contains(&key.as_str()),
                "Attribute key {key:?} has the reserved prefix \"goog\"."
            );
            require!(
                value.len() <= MAX_VALUE_BYTES,
                "The value of attribute {key:?} is over {MAX_VALUE_BYTES} bytes."
            );
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn accepts(attributes: impl IntoIterator<Item = (String, String)>) -> bool {
        let attributes = attributes.into_iter().collect();
        Message { attributes, ..Message::default() }.check().is_ok()
    }

    #[test]
    fn attribute_limits_are_exact_and_in_bytes() {
        let sized = |key, value| accepts([("k".repeat(key), "v".repeat(value))]);
        assert!(sized(1, 0) && sized(256, 1024));
        assert!(!sized(0, 1) && !sized(257, 1) && !sized(1, 1025));
        assert!(!accepts([("é".repeat(129), String::new())]));
        let named = |key: &str| accepts([(key.to_owned(), String::new())]);
        assert!(named("googclient_traceparent"));
        assert!(!named("GoOgle") && !named("googclient_deliveryattempt"));

        let counted =
            |count: usize| accepts((0..count).map(|key| (key.to_string(), String::new())));
        assert!(counted(100) && !counted(101));
    }

    #[test]
    fn an_ordering_key_is_bounded_and_is_not_content() {
        let keyed = |data: &'static str, length| {
            let message = Message {
                data: data.into(),
                ordering_key: "k".repeat(length),
                ..Message::default()
            };
            message.check().is_ok()
        };
        assert!(keyed("x", 1024) && !keyed("x", 1025) && !keyed("", 1));
    }
}
