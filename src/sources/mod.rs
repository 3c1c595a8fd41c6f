//! Where events come from.

mod bad_lines;
mod demo_logs;
mod file;
mod http_server;
mod internal_metrics;
mod pieces;
mod stdin;
mod vector;

use crate::component::ComponentType;

pub const TYPES: &[ComponentType] = &[
    stdin::TYPE,
    file::TYPE,
    http_server::TYPE,
    vector::TYPE,
    demo_logs::TYPE,
    internal_metrics::TYPE,
];
