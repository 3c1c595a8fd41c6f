//! What the program says about itself: logs and metrics.

mod buffer;
pub mod logging;
mod meter;
mod recorder;

pub use buffer::BufferMeter;
pub use meter::{Flow, Meter, count_event_bytes};
pub use recorder::RECORDER;
