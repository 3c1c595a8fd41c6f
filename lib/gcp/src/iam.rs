//! `TestIamPermissions`, the one call that needs no permission.

use http::Method;
use prost::Message;
use serde::Deserialize;

use crate::{Code, GrpcClient, RestClient, Status};

#[derive(Message)]
struct PermissionsRequest {
    #[prost(string, tag = "1")]
    resource: String,
    #[prost(string, repeated, tag = "2")]
    permissions: Vec<String>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
struct PermissionsReply {
    /// Those that the caller holds.
    #[prost(string, repeated, tag = "1")]
    permissions: Vec<String>,
}

fn unreadable(error: impl std::fmt::Display) -> Status {
    Status::new(Code::Unimplemented, format!("the reply is not a list of permissions: {error}"))
}

impl GrpcClient {
    /// Asks the API's `TestIamPermissions` method whether the caller has a permission on a resource.
    pub async fn holds(
        &self,
        method: &'static str,
        resource: &str,
        permission: &str,
    ) -> Result<bool, Status> {
        let request =
            PermissionsRequest { resource: resource.into(), permissions: vec![permission.into()] };
        let reply =
            self.call(method, ("resource", resource), &[request.encode_to_vec().into()]).await?;
        Ok(!PermissionsReply::decode(reply).map_err(unreadable)?.permissions.is_empty())
    }
}

impl RestClient {
    /// Asks a resource's `:testIamPermissions` path whether the caller has a permission on it.
    pub async fn holds(&self, path: &str, permission: &str) -> Result<bool, Status> {
        let request = serde_json::json!({ "permissions": [permission] });
        let reply = self.call(Method::POST, path, request.to_string().into()).await?;
        Ok(!serde_json::from_slice::<PermissionsReply>(&reply)
            .map_err(unreadable)?
            .permissions
            .is_empty())
    }
}
