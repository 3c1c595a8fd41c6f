//! Where events go.

mod cloud_tasks;
mod console;
mod encoding;
mod file;
mod google;
pub mod held;
mod letter;
mod prometheus_exporter;
mod pubsub;
mod stream;

pub use google::orphans;

use vector_gcp_component::ComponentType;

pub const TYPES: &[ComponentType] =
    &[pubsub::TYPE, cloud_tasks::TYPE, console::TYPE, file::TYPE, prometheus_exporter::TYPE];
