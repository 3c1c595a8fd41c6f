//! Where events come from.

mod bad_lines;
mod demo_logs;
mod file;
mod stdin;

use crate::component::ComponentType;

pub const TYPES: &[ComponentType] = &[stdin::TYPE, file::TYPE, demo_logs::TYPE];
