//! Pub/Sub over gRPC. Kept messages go out as they are, without a copy.

use googleapis_tonic_google_pubsub_v1::google::pubsub::v1::{
    GetTopicRequest, MessageStoragePolicy, Topic,
};
use prost::Message;
use vector_gcp_client::{GrpcClient, Status};
use vector_gcp_sink::{Destination, Format, Request};

use crate::{TopicCreateOptions, options::MAX_REQUEST_BYTES, wire};

pub(super) const FORMAT: Format = Format {
    weigh: <[u8]>::len,
    // The topic field's tag and length.
    envelope_bytes: 3,
    max_request_bytes: MAX_REQUEST_BYTES,
    describe: wire::describe,
};

/// Returns how many message ids the reply has.
pub(super) async fn publish(client: &GrpcClient, request: Request<'_>) -> Result<usize, Status> {
    let topic = request.destination.name();
    let mut head = Vec::with_capacity(wire::field_len(topic.len()));
    wire::put_field(wire::TOPIC, topic.as_bytes(), &mut head);
    let message = [head.into(), request.records.clone()];
    let reply = client.call("/google.pubsub.v1.Publisher/Publish", ("topic", topic), &message);
    Ok(wire::count_message_ids(&reply.await?))
}

pub(super) async fn create_topic(
    client: &GrpcClient,
    topic: &Destination,
    options: &TopicCreateOptions,
) -> Result<(), Status> {
    let regions = &options.allowed_persistence_regions;
    let retention =
        prost_types::Duration { seconds: options.message_retention_secs.into(), nanos: 0 };
    let settings = Topic {
        name: topic.name().into(),
        labels: options.labels.clone(),
        kms_key_name: options.kms_key_name.clone().unwrap_or_default(),
        message_retention_duration: (retention.seconds > 0).then_some(retention),
        message_storage_policy: (!regions.is_empty()).then(|| MessageStoragePolicy {
            allowed_persistence_regions: regions.clone(),
            enforce_in_transit: options.enforce_in_transit,
        }),
        ..Topic::default()
    };
    let message = [settings.encode_to_vec().into()];
    client
        .call("/google.pubsub.v1.Publisher/CreateTopic", ("name", topic.name()), &message)
        .await
        .map(drop)
}

pub(super) async fn get_topic(client: &GrpcClient, topic: &Destination) -> Result<(), Status> {
    let message = [GetTopicRequest { topic: topic.name().into() }.encode_to_vec().into()];
    client
        .call("/google.pubsub.v1.Publisher/GetTopic", ("topic", topic.name()), &message)
        .await
        .map(drop)
}
