//! The four calls that the sink makes, over either protocol.

mod grpc;
mod rest;

use vector_gcp_client::{Code, Connection, GrpcClient, PoolSize, RestClient, Status};
use vector_gcp_sink::{Destination, Format, Request};

use crate::{Protocol, PublisherOptions, TopicCreateOptions};

pub(crate) const PUBLISH: &str = "pubsub.topics.publish";

#[derive(Clone)]
pub(crate) enum Transport {
    Grpc(GrpcClient),
    Rest(Box<RestClient>),
}

impl Transport {
    pub fn new(connection: Connection, protocol: Protocol, options: &PublisherOptions) -> Self {
        let (timeout, compression) = (options.request.timeout_secs.get(), options.compression);
        let pool = options.channel_pool_size.map_or(PoolSize::Growing, PoolSize::Fixed);
        match protocol {
            Protocol::Grpc => Self::Grpc(GrpcClient::new(connection, pool, timeout, compression)),
            Protocol::Http => {
                Self::Rest(Box::new(RestClient::new(connection, timeout, compression)))
            }
        }
    }

    pub fn format(&self) -> Format {
        match self {
            Self::Grpc(_) => grpc::FORMAT,
            Self::Rest(_) => rest::FORMAT,
        }
    }

    /// Succeeds only if the reply has an id for each message.
    pub async fn publish(&self, request: Request<'_>) -> Result<(), Status> {
        let ids = match self {
            Self::Grpc(client) => Some(grpc::publish(client, request).await?),
            Self::Rest(client) => rest::publish(client, request).await?,
        };
        let Some(ids) = ids.filter(|ids| *ids != request.count) else { return Ok(()) };
        // Not a transient code: a server that does store would be sent copies without end.
        let sent = request.count;
        Err(Status::new(
            Code::Unimplemented,
            format!(
                "the reply has {ids} message ids for {sent} messages, so they may not be stored; \
                 check `endpoint` and `proxy`"
            ),
        ))
    }

    pub async fn create_topic(
        &self,
        topic: &Destination,
        options: &TopicCreateOptions,
    ) -> Result<(), Status> {
        match self {
            Self::Grpc(client) => grpc::create_topic(client, topic, options).await,
            Self::Rest(client) => rest::create_topic(client, topic, options).await,
        }
    }

    /// Whether the reply describes the topic, as that of a gateway may not.
    pub async fn get_topic(&self, topic: &Destination) -> Result<bool, Status> {
        match self {
            Self::Grpc(client) => grpc::get_topic(client, topic).await.map(|()| true),
            Self::Rest(client) => rest::get_topic(client, topic).await,
        }
    }

    /// Whether the caller has this permission on the topic.
    pub async fn holds(&self, topic: &Destination, permission: &str) -> Result<bool, Status> {
        match self {
            Self::Grpc(client) => {
                client
                    .holds("/google.iam.v1.IAMPolicy/TestIamPermissions", topic.name(), permission)
                    .await
            }
            Self::Rest(client) => {
                client.holds(&rest::path(topic, ":testIamPermissions"), permission).await
            }
        }
    }
}
