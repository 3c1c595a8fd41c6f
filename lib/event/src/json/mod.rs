//! JSON exactly as Vector writes it: compact, with keys in byte order.
//!
//! `serde_json` over a VRL value defines that form. The code here reaches it faster, and property
//! tests hold it to the definition.

mod normalize;
mod read;
#[cfg(test)]
mod tests;
mod write;

pub(crate) use normalize::{Member, Objects, compare_keys};
pub(crate) use read::{find, read};
pub use write::escaped_len;
pub(crate) use write::{
    close, estimated_size, find_escape, write_lossy_str, write_object, write_str, write_value,
};
