//! Every component type there is.

use vector_gcp_topology::Catalog;

use crate::{sinks, sources, transforms};

pub const CATALOG: Catalog =
    Catalog { sources: sources::TYPES, transforms: transforms::TYPES, sinks: sinks::TYPES };
