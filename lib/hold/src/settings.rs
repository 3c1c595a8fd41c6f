//! What a store is told when it is opened.

use vector_gcp_sink::Telemetry;

/// What a store needs to know about its sink.
#[derive(Clone, Debug)]
pub struct Settings {
    /// A store that another type of sink wrote is refused.
    pub sink_type: &'static str,
    /// Whether all records go to one destination, whichever they were held for.
    pub has_one_destination: bool,
    /// Past this many bytes, [`Hold::keep`](crate::Hold::keep) waits.
    pub max_size: u64,
    /// The labels of its metrics.
    pub telemetry: Telemetry,
}
