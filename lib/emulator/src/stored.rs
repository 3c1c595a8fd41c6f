//! What the observer is told, and the JSON that it turns into.

use std::sync::Arc;

use serde::Serialize;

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
