//! Where events come from.

mod demo_logs;
mod stdin;

use crate::component::ComponentType;

pub const TYPES: &[ComponentType] = &[stdin::TYPE, demo_logs::TYPE];
