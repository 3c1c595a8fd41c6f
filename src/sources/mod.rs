//! Where events come from.

mod demo_logs;
mod file;
mod http_server;
mod internal_metrics;
mod stdin;
mod vector;

use vector_gcp_component::ComponentType;

pub const TYPES: &[ComponentType] = &[
    stdin::TYPE,
    file::TYPE,
    http_server::TYPE,
    vector::TYPE,
    demo_logs::TYPE,
    internal_metrics::TYPE,
];
