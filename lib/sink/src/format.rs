//! What the framework knows of encoded records.

use crate::Destination;

/// How the framework measures and shows what a [`Serializer`](crate::Serializer) wrote.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// The bytes that a record adds to a request.
    pub weigh: fn(&[u8]) -> usize,
    /// The bytes that a request takes besides its records and its destination's name.
    pub envelope_bytes: usize,
    /// The largest request that the service takes.
    pub max_request_bytes: usize,
    /// A record as JSON, for failure handlers.
    pub describe: fn(&[u8]) -> serde_json::Value,
}

impl Format {
    /// The size of an empty request, which may yet be redirected to the fallback.
    pub(crate) fn overhead(
        &self,
        destination: &Destination,
        fallback: Option<&Destination>,
    ) -> usize {
        self.envelope_bytes
            + destination.name().len().max(fallback.map_or(0, |fallback| fallback.name().len()))
    }
}
