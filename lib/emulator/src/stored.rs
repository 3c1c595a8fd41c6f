//! What the observer is told, and the JSON that it turns into.

use std::{sync::Arc, time::Duration};

use serde::{Serialize, Serializer};

use crate::{Message, Task, Topic};

/// Something that a call has just stored. It serializes as a flat object with a `type` field.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Stored<'a> {
    /// A published message.
    Message(&'a Message),
    /// A created topic.
    Topic(&'a Topic),
    /// A created task.
    Task(&'a Task),
}

pub(crate) type Observer = Arc<dyn Fn(Stored<'_>) + Send + Sync>;

/// Writes text under `name`, and other bytes under `{name}_base64` so that a reader can tell.
pub(crate) fn payload<S: Serializer>(
    name: &str,
    bytes: &[u8],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match str::from_utf8(bytes) {
        Ok(text) => serializer.collect_map([(name, text)]),
        Err(_) => serializer.collect_map([(
            format!("{name}_base64"),
            base64_simd::STANDARD.encode_to_string(bytes),
        )]),
    }
}

pub(crate) fn seconds<S: Serializer>(
    duration: &Option<Duration>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match duration {
        Some(whole) if whole.subsec_nanos() == 0 => whole.as_secs().serialize(serializer),
        other => other.map(|duration| duration.as_secs_f64()).serialize(serializer),
    }
}
