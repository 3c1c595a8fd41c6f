//! Shares the process's descriptors out, so that senders and files cannot take those that
//! checkpoints, disk buffers and the connections to Google need.

use vector_gcp_component::{Claim, Role};

use crate::{Component, Config};

/// For what runs beside the components, such as `/health`.
pub(crate) const BESIDE: usize = 48;
/// For that, the runtime, the standard streams, and files that are open for a moment.
const PROCESS: usize = BESIDE + 48;
/// For a sink's connections, disk buffer and store.
const SINK: usize = 48;
/// However little there is, a component gets this many.
const LEAST: usize = 16;

/// What each component that keeps many files or connections open may have, out of `limit`.
pub(crate) fn share(config: &Config, limit: usize) -> usize {
    let count =
        |test: fn(&Component) -> bool| config.components.iter().filter(|it| test(it)).count();
    let sinks = count(|component| matches!(component.role, Role::Sink(_)));
    let takers = count(|component| match &component.role {
        Role::Source(source) => source.needs_descriptors(),
        _ => matches!(component.claim(), Some(Claim::Listener(_))),
    });
    (limit.saturating_sub(PROCESS + sinks * SINK) / takers.max(1)).max(LEAST)
}
