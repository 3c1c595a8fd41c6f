//! Unary gRPC.

mod request;
mod response;

pub(super) use request::{decode, route};
pub(super) use response::{refusal, reply};

/// A compression flag and a 32-bit length precede each message.
const PREFIX_BYTES: usize = 5;
