//! What happens to events between sources and sinks.

mod condition;
mod filter;
mod program;
mod remap;
mod route;

pub use condition::{Condition, ConditionConfig};
pub use program::compile;

use crate::component::ComponentType;

pub const TYPES: &[ComponentType] = &[remap::TYPE, filter::TYPE, route::TYPE];
