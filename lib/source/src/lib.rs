//! What sources share.

pub mod checkpoint;
pub mod watermark;
