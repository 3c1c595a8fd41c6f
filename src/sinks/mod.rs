//! Where events go.

mod cloud_tasks;
mod console;
mod file;
mod google;
mod prometheus_exporter;
mod pubsub;
mod stream;

pub use google::{Letter, Replayer};

use crate::component::ComponentType;

pub const TYPES: &[ComponentType] =
    &[pubsub::TYPE, cloud_tasks::TYPE, console::TYPE, file::TYPE, prometheus_exporter::TYPE];
