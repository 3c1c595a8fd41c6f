//! The metrics of components.

mod buffer;
mod meter;

pub use buffer::BufferMeter;
pub use meter::{Flow, Meter, count_event_bytes};
