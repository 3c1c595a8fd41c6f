//! Where events come from.

mod demo_logs;
mod docker_logs;
mod file;
mod http_server;
mod internal_logs;
mod internal_metrics;
mod journald;
mod socket;
mod stdin;
mod vector;

use vector_gcp_component::ComponentType;

pub const TYPES: &[ComponentType] = &[
    stdin::TYPE,
    file::TYPE,
    docker_logs::TYPE,
    http_server::TYPE,
    vector::TYPE,
    socket::plain::TYPE,
    socket::syslog::TYPE,
    journald::TYPE,
    demo_logs::TYPE,
    internal_metrics::TYPE,
    internal_logs::TYPE,
];
