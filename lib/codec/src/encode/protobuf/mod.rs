//! The `protobuf` codec: one message of the configured type.

mod binary;
mod known;
mod scalar;
mod schema;

pub(super) use binary::write;
pub(super) use schema::Schema;
