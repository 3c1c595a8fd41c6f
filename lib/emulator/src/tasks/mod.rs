//! Cloud Tasks: its tasks, its queues and their rules.

mod headers;
mod queues;
mod rules;
mod task;

pub(crate) use queues::Queues;
pub(crate) use rules::{check, fill_reply};
pub use task::{Target, Task, Token};
