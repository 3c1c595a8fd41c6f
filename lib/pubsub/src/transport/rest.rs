//! Pub/Sub over REST. Kept messages are transcribed to JSON as they go out, so that what is held
//! in memory or on disk does not depend on the protocol.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::Method;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use vector_gcp_client::{Code, RestClient, Status};
use vector_gcp_sink::{Destination, Format, Request};

use crate::{TopicCreateOptions, wire::View};

pub(super) const FORMAT: Format = Format {
    weigh,
    // With the topic's name, this also covers `{"messages":[]}`.
    max_request_bytes: 10_485_760,
    ..super::grpc::FORMAT
};

/// The service decodes the path once.
pub(super) fn path(topic: &Destination, verb: &str) -> String {
    format!("/v1/{}{verb}", topic.name().replace('%', "%25").replace('+', "%2B"))
}

/// Returns how many message ids the reply has, or `None` if it is a gateway's bare success.
pub(super) async fn publish(
    client: &RestClient,
    request: Request<'_>,
) -> Result<Option<usize>, Status> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Reply {
        message_ids: Vec<IgnoredAny>,
    }

    let (path, body) = (path(request.destination, ":publish"), body(request.records));
    let reply = client.call(Method::POST, &path, body.into()).await?;
    match serde_json::from_slice::<Reply>(&reply) {
        Ok(reply) => Ok(Some(reply.message_ids.len())),
        Err(_) if has_field(&reply, "messageIds") == Some(false) => {
            Ok(client.endpoint().is_google().then_some(0))
        }
        // Not a transient code: a server that does store would be sent copies without end.
        Err(_) => Err(foreign(Code::Unimplemented)),
    }
}

pub(super) async fn create_topic(
    client: &RestClient,
    topic: &Destination,
    options: &TopicCreateOptions,
) -> Result<(), Status> {
    let mut settings = json!({ "labels": options.labels });
    if options.message_retention_secs > 0 {
        settings["messageRetentionDuration"] =
            json!(format!("{}s", options.message_retention_secs));
    }
    if let Some(key) = &options.kms_key_name {
        settings["kmsKeyName"] = json!(key);
    }
    if !options.allowed_persistence_regions.is_empty() {
        settings["messageStoragePolicy"] = json!({
            "allowedPersistenceRegions": options.allowed_persistence_regions,
            "enforceInTransit": options.enforce_in_transit,
        });
    }
    client.call(Method::PUT, &path(topic, ""), settings.to_string().into()).await.map(drop)
}

pub(super) async fn get_topic(client: &RestClient, topic: &Destination) -> Result<bool, Status> {
    let reply = client.call(Method::GET, &path(topic, ""), Bytes::new()).await?;
    has_field(&reply, "name").ok_or_else(|| foreign(Code::Unknown))
}

/// Reads a 2xx reply: Pub/Sub's has `field`, and a gateway's may be `{}` or empty. Any other gives
/// `None`: it comes from a captive portal or the wrong server, which has stored nothing.
fn has_field(reply: &[u8], field: &str) -> Option<bool> {
    if reply.trim_ascii().is_empty() {
        return Some(false);
    }
    let fields: BTreeMap<&str, IgnoredAny> = serde_json::from_slice(reply).ok()?;
    (fields.is_empty() || fields.contains_key(field)).then_some(!fields.is_empty())
}

fn foreign(code: Code) -> Status {
    Status::new(
        code,
        "the server answered 2xx, but its reply is not Pub/Sub's; check `endpoint` and `proxy`",
    )
}

fn body(records: &[u8]) -> Vec<u8> {
    let mut body = Vec::with_capacity(records.len() * 3 / 2 + 32);
    body.extend_from_slice(b"{\"messages\":[");
    for message in View::all(records) {
        body.extend_from_slice(b"{\"data\":\"");
        base64_simd::STANDARD.encode_append(message.data(), &mut body);
        body.push(b'"');
        write_rest_of_message(message, &mut body);
        body.extend_from_slice(b"},");
    }
    body.pop();
    body.extend_from_slice(b"]}");
    body
}

fn write_rest_of_message(message: View<'_>, out: &mut Vec<u8>) {
    let put_string = |prefix: &[u8], text: &[u8], out: &mut Vec<u8>| {
        out.extend_from_slice(prefix);
        // Neither a string nor a `Vec` has a way to fail.
        serde_json::to_writer(out, &String::from_utf8_lossy(text)).ok();
    };
    let before = out.len();
    for (name, value) in message.attributes() {
        put_string(if out.len() == before { b",\"attributes\":{" } else { b"," }, name, out);
        put_string(b":", value, out);
    }
    if out.len() > before {
        out.push(b'}');
    }
    if let key @ [_, ..] = message.ordering_key() {
        put_string(b",\"orderingKey\":", key, out);
    }
}

/// Both the JSON and the protobuf that the service makes of it have a limit; the larger counts.
fn weigh(record: &[u8]) -> usize {
    let json = View::all(record).map(|message| {
        let mut rest = Vec::new();
        write_rest_of_message(message, &mut rest);
        "{\"data\":\"\"},".len()
            + base64_simd::STANDARD.encoded_length(message.data().len())
            + rest.len()
    });
    json.sum::<usize>().max(record.len())
}
