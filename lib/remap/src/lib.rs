//! Compiles and runs VRL programs and conditions.

mod condition;
mod program;

pub use condition::{Condition, ConditionConfig};
pub use program::compile;
