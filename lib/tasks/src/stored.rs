//! Turns an encoded task into JSON and back, for a program that keeps them.

use prost::Message;
use serde::Deserialize;
use serde_json::Value;

use crate::{RecordError, Task, wire};

/// The JSON of a [`Task`].
pub fn describe(record: &[u8]) -> Value {
    wire::describe(record)
}

/// The task's ordering key, which is empty, and its bytes.
pub fn encode(task: &Value) -> Result<(String, Vec<u8>), RecordError> {
    Ok((String::new(), wire::encode(Task::deserialize(task)?).encode_to_vec()))
}
