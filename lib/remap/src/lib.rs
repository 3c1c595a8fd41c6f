//! Compiles and runs VRL programs and conditions.
//!
//! The `vrl` crate is the compiler and the standard library. This crate gives it a view of an event
//! that parses only what a program reads, and sees to it that the worst an event can do to a
//! program is to make it fail.

mod condition;
mod draft;
mod enrichment;
mod guard;
mod place;
mod program;
mod shortcut;

pub use condition::{Condition, ConditionConfig};
pub use enrichment::{ColumnType, Layout, Table, TableError, Tables};
pub use guard::MAX_DEPTH;
pub use program::{CompileError, Environment, Program, Stop};
