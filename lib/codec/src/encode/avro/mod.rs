//! The `avro` codec: one bare datum of the configured schema.

mod binary;
mod scalar;
mod schema;
mod union;
mod varint;

pub(super) use binary::write;
pub(super) use schema::Schema;
