//! The `vector` source: the gRPC service that Vector's `vector` sink calls.

mod events;
mod grpc;
mod metric_schema;
mod metrics;
mod retries;
#[cfg(test)]
mod tests;
mod values;
mod wire;

use std::{net::SocketAddr, sync::Arc};

use events::Namespace;
use http::Method;
use retries::Retries;
use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_client::Code;
use vector_gcp_config::Diagnostic;
use wire::Fields;

use crate::{
    component::{BoxError, Claim, ComponentType, EventTypes, Role, Source, SourceContext, Task},
    config::{Globals, Options, SourceOptions},
    server::{Handler, Intake, ListenerConfig, Refusal, Reply, Request},
};

pub const TYPE: ComponentType = ComponentType {
    name: "vector",
    summary: "Takes logs, metrics and traces from Vector's `vector` sink, acknowledged end to end.",
    example: "address = \"127.0.0.1:6000\"",
    schemas: |generator| {
        vec![generator.subschema_for::<VectorConfig>(), ListenerConfig::schema(generator)]
    },
    load,
};

/// Field 1 set to SERVING, which is 1 in `grpc.health.v1` but the default in Vector's own check.
const STANDARD_SERVING: &[u8] = &[8, 1];

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct VectorConfig {
    /// The IP address and port to listen on.
    address: SocketAddr,
    /// The protocol's version, of which there is only `"2"`.
    #[serde(default, rename = "version")]
    _version: Option<Version>,
    /// Leave logs exactly as they come. Otherwise they get `source_type` and `timestamp` if they
    /// lack them, and one that is not an object is put in `message`.
    #[serde(default)]
    log_namespace: bool,
    #[serde(default)]
    keepalive: Keepalive,
}

#[derive(Debug, Deserialize, JsonSchema)]
enum Version {
    #[serde(rename = "2")]
    Two,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Keepalive {
    /// A connection is closed after its first request past this age. By default there is no limit.
    max_connection_age_secs: Option<u64>,
}

#[derive(Clone)]
struct Vector {
    config: Arc<VectorConfig>,
    globals: Arc<Globals>,
    listener: ListenerConfig,
}

struct Service {
    source: Vector,
    intake: Intake,
    retries: Retries,
}

fn load(options: &mut Options<'_>) -> Result<Role, Diagnostic> {
    SourceOptions::ignore_acknowledgements(options);
    options
        .ignore("keepalive.max_connection_age_grace_secs", "calls under way are always answered");
    let (listener, config) = ListenerConfig::load(options, |own: &VectorConfig| own.address)?;
    let globals = Arc::clone(options.globals);
    Ok(Role::Source(Box::new(Vector { config: Arc::new(config), globals, listener })))
}

impl Source for Vector {
    fn start(&self, context: SourceContext) -> Result<Task, BoxError> {
        let max_age = self.config.keepalive.max_connection_age_secs;
        let listener = self.listener.bind()?.with_max_age(max_age, 0.0);
        let service =
            |intake| Service { source: self.clone(), intake, retries: Retries::default() };
        Ok(Intake::run(listener, context, &self.globals, "grpc", service))
    }

    fn emits(&self) -> EventTypes {
        EventTypes::Any
    }

    fn claim(&self) -> Option<Claim> {
        self.listener.claim()
    }
}

impl Handler for Service {
    async fn handle(&self, request: &mut Request, _: SocketAddr) -> Result<Reply, Refusal> {
        match request.uri().path() {
            _ if request.method() != Method::POST => {
                Err(Refusal::WrongMethod { allowed: Method::POST })
            }
            "/vector.Vector/PushEvents" => self.push_events(request).await,
            "/vector.Vector/HealthCheck" => {
                grpc::receive(&self.intake, request).await.map(|_| grpc::answer(&[]))
            }
            "/grpc.health.v1.Health/Check" => {
                let (_, message) = grpc::receive(&self.intake, request).await?;
                Ok(match Fields(&message).last() {
                    Ok([None | Some(b"" | b"vector.Vector")]) => grpc::answer(STANDARD_SERVING),
                    _ => grpc::fail(Code::NotFound, "the only service is vector.Vector"),
                })
            }
            _ => Err(Refusal::NotFound),
        }
    }

    fn refuse(&self, refusal: &Refusal) -> Reply {
        self.intake.count(refusal);
        grpc::refuse(refusal)
    }
}

impl Service {
    async fn push_events(&self, request: &mut Request) -> Result<Reply, Refusal> {
        let (admitted, message) = grpc::receive(&self.intake, request).await?;
        let fingerprint = self.retries.fingerprint(&message);
        if let Some(failures) = self.retries.recall(fingerprint) {
            return Err(Refusal::Failed { failures });
        }
        let (bytes, pieces) = (message.len(), events::cut(&message)?);
        drop(message);

        let Vector { config, globals, .. } = &self.source;
        let namespace = Namespace::new(config.log_namespace, &globals.log_schema);
        let outcome = admitted.deliver(bytes, pieces, |piece| namespace.decode(piece)).await;
        if let Err(Refusal::Failed { failures }) = &outcome
            && failures.is_final()
        {
            self.retries.remember(fingerprint, failures);
        }
        outcome.map(|()| grpc::answer(&[]))
    }
}
