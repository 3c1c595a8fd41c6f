//! What one kind of stream sink provides.

use vector_gcp_component::BoxError;
use vector_gcp_event::Event;

use super::config::Format;

/// Where a sink's bytes go.
pub trait Streams: Send + Sync + 'static {
    /// Tells one stream from another.
    type Name: Clone + Ord + Send + Sync;

    const TYPE: &str;

    fn format(&self) -> &Format;

    /// The stream that an event goes to. `buffer` is for rendering.
    fn name(&self, event: &Event, buffer: &mut Vec<u8>) -> Result<Self::Name, BoxError>;

    /// Returns once the bytes are safe. It may block.
    fn write(&self, name: &Self::Name, bytes: &[u8]) -> Result<(), WriteError>;
}

/// Why bytes were not written.
#[derive(Debug, snafu::Snafu)]
pub enum WriteError {
    /// The name that the events chose cannot be used.
    #[snafu(display("{problem}"))]
    Name { problem: String },
    /// The stream cannot be written to at present.
    #[snafu(display("{problem}"))]
    Outage { problem: String },
    /// The stream has no reader, and never will.
    #[snafu(display("{problem}"))]
    Closed { problem: String },
}
