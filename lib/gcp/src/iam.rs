//! The messages of `TestIamPermissions`, the one call that needs no permission.

use serde::{Deserialize, Serialize};

/// Asks which of some permissions the caller holds on a resource.
#[derive(Clone, PartialEq, Eq, prost::Message, Serialize, Deserialize)]
#[serde(default)]
pub struct TestIamPermissionsRequest {
    /// The resource's full name. REST carries it in the path, so JSON leaves it out.
    #[prost(string, tag = "1")]
    #[serde(skip)]
    pub resource: String,
    /// The permissions to ask about, such as `pubsub.topics.publish`.
    #[prost(string, repeated, tag = "2")]
    pub permissions: Vec<String>,
}

/// The answer to a [`TestIamPermissionsRequest`].
#[derive(Clone, PartialEq, Eq, prost::Message, Serialize, Deserialize)]
#[serde(default)]
pub struct TestIamPermissionsResponse {
    /// Those that the caller holds.
    #[prost(string, repeated, tag = "1")]
    pub permissions: Vec<String>,
}
