//! What the program says about itself: logs and metrics.

mod buffer;
pub mod logging;
mod meter;
mod process;
mod recorder;

pub use buffer::BufferMeter;
pub use meter::{Flow, Meter, count_event_bytes};
pub use process::describe_process;
pub use recorder::RECORDER;
