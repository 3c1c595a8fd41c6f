//! Turns an encoded message into JSON and back, for a program that keeps them.

use serde::Deserialize;
use serde_json::Value;

use crate::{Draft, Message, RecordError, wire};

/// The JSON of a [`Message`].
pub fn describe(record: &[u8]) -> Value {
    wire::describe(record)
}

/// The message's ordering key and its bytes.
pub fn encode(message: &Value) -> Result<(String, Vec<u8>), RecordError> {
    let (message, mut draft) = (Message::deserialize(message)?, Draft::default());
    let mut record = Vec::new();
    draft.message(&message);
    draft.finish(&mut record);
    Ok((message.ordering_key, record))
}
