//! REST, with protobuf's JSON mapping: a field goes by either spelling of its name, and an unknown
//! field is refused.

mod pubsub;
mod request;
mod response;
mod scalars;
mod tasks;

pub(super) use request::{decode, route};
pub(super) use response::{refusal, reply};
