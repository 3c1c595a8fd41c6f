//! What happens to events between sources and sinks.

mod filter;
mod remap;
mod route;

use vector_gcp_component::ComponentType;

pub const TYPES: &[ComponentType] = &[remap::TYPE, filter::TYPE, route::TYPE];
