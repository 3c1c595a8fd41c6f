//! The `encoding` section that sinks have.

use serde::de::DeserializeOwned;
use vector_gcp_component::Options;
use vector_gcp_config::Diagnostic;

/// Reads options among which is `encoding`.
pub fn extract<T: DeserializeOwned>(options: &mut Options<'_>) -> Result<T, Diagnostic> {
    options.ignore("encoding.csv.capacity", "rows may be of any length");
    options.made_from(&["encoding.protobuf.desc_file"]);
    options.extract()
}
