//! Connects a config's components, runs them, and replaces them on a reload.
//!
//! A [`Config`] is a checked graph. A [`Pipeline`] runs one: [`plan`](Pipeline::plan) works out
//! what differs from the running graph, and [`apply`](Pipeline::apply) starts all of that or none.
//! The first start is the same step, from an empty graph.
//!
//! Sources, stateful transforms and sinks are tasks. A stateless transform is only a function that
//! an output calls, so it runs on whichever worker has the batch.
//!
//! Shutdown follows the graph: sources stop, and every other task ends when its input does.

mod config;
mod descriptors;
mod health;
mod live;
mod pipeline;
mod plan;
mod stage;
mod stateful;
#[cfg(test)]
mod tests;
mod unacknowledged;

pub use config::{Catalog, Component, Config, Port, no_such_output, ports, upstream};
pub use health::HealthCheck;
pub use pipeline::{Limits, Pipeline};
pub use plan::{ComponentError, Plan};
