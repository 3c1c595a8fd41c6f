use std::time::Duration;

use googleapis_tonic_google_pubsub_v1::google::pubsub::v1::{
    GetTopicRequest, PublishResponse, Topic,
};
use prost::Message;
use serde_json::json;
use vector_gcp_emulator::{Code, Emulator, Protocol, Violation};

use crate::{
    TOPIC,
    client::{PUBLISH, publish_request, start, statuses},
};

#[tokio::test]
async fn both_protocols_store_messages_plain_or_gzipped() {
    for gzip in [false, true] {
        let (emulator, mut client) = start(Emulator::builder().topic(TOPIC)).await;
        client.gzip = gzip;
        let reply: PublishResponse = client.publish(&["k", "k"]).await.unwrap().decode();
        let body =
            json!({"messages": [{"data": "aGk=", "attributes": {"a": "b"}, "orderingKey": "j"}]});
        let (_, rest) = client.rest("POST", &format!("v1/{TOPIC}:publish"), body).await;

        let stored = emulator.messages_in(TOPIC);
        assert_eq!(reply.message_ids, [stored[0].id.as_str(), &stored[1].id]);
        assert_eq!(rest, json!({"messageIds": [stored[2].id]}));
        assert_eq!(
            (&*stored[2].text(), &*stored[2].ordering_key, &*stored[2].attributes["a"]),
            ("hi", "j", "b")
        );
        let log: Vec<_> = emulator
            .calls()
            .iter()
            .map(|call| (call.protocol, call.message_count, call.connection))
            .collect();
        assert_eq!(log, [(Protocol::Grpc, 2, 1), (Protocol::Rest, 1, 2)]);
    }
}

#[tokio::test]
async fn a_request_holds_1_to_1000_messages_of_one_key() {
    let (emulator, client) = start(Emulator::builder().topic(TOPIC)).await;
    for (keys, code) in [
        (&[""; 1000][..], Code::Ok),
        (&[""; 1001], Code::InvalidArgument),
        (&[], Code::InvalidArgument),
        (&["a", ""], Code::FailedPrecondition),
    ] {
        assert!(client.publish(keys).await.unwrap().is(code), "{} keys", keys.len());
    }
    assert_eq!(emulator.counters().messages, 1000);
    assert_eq!(emulator.violations(), [Violation::MixedKeys { topic: TOPIC.into() }]);
}

#[tokio::test]
async fn size_limits_are_exact_and_apply_after_gunzip() {
    let (_emulator, mut client) = start(Emulator::builder().topic(TOPIC)).await;
    for (size, gzip, code) in [
        (10_000_000, false, Code::Ok),
        (10_000_001, false, Code::InvalidArgument),
        (10_000_001, true, Code::InvalidArgument),
        (12_000_000, false, Code::InvalidArgument),
    ] {
        let mut request = publish_request(&[""]);
        request.messages[0].data = vec![0; size - TOPIC.len() - 12].into();
        assert_eq!(request.encoded_len(), size);
        client.gzip = gzip;
        assert!(
            client.grpc(PUBLISH, &format!("topic={TOPIC}"), &request).await.unwrap().is(code),
            "{size}"
        );
    }
    for (data_bytes, http) in [(7_864_299, 200), (7_864_302, 400)] {
        let body = json!({"messages": [{"data": "AAAA".repeat(data_bytes / 3)}]});
        assert_eq!(client.rest("POST", &format!("v1/{TOPIC}:publish"), body).await.0, http);
    }
}

#[tokio::test]
async fn the_routing_header_must_name_the_topic() {
    let (_emulator, client) = start(Emulator::builder().topic(TOPIC)).await;
    for (routing, code) in [
        ("topic=projects%2Fdemo%2Ftopics%2Flogs", Code::Ok),
        ("topic=projects/demo/topics/other", Code::InvalidArgument),
        ("name=projects/demo/topics/logs", Code::InvalidArgument),
        ("", Code::InvalidArgument),
    ] {
        assert!(
            client.grpc(PUBLISH, routing, &publish_request(&[""])).await.unwrap().is(code),
            "{routing}"
        );
    }
}

#[tokio::test]
async fn rest_decodes_the_path_once_and_refuses_in_googles_shape() {
    let (_emulator, client) =
        start(Emulator::builder().topic("projects/a.com:p/topics/a%2B")).await;
    let get = async |path: &str| client.rest("GET", path, json!({})).await;
    assert_eq!(get("v1/projects/a.com:p/topics/a%252B").await.0, 200);
    assert_eq!(get("v1/projects/a.com:p/topics/ab%").await.0, 400);
    assert_eq!(get("v1/projects/a.com:p").await.0, 404);

    let error = json!({"code": 404, "status": "NOT_FOUND", "message": format!("Topic {TOPIC} was not found.")});
    assert_eq!(get(&format!("v1/{TOPIC}")).await, (404, json!({ "error": error })));
    for message in [json!({"data": "!"}), json!({"data": "aGk=", "key": "k"})] {
        let (_, reply) = client
            .rest("POST", &format!("v1/{TOPIC}:publish"), json!({"messages": [message]}))
            .await;
        assert_eq!(reply["error"]["status"], "INVALID_ARGUMENT");
    }
}

#[tokio::test]
async fn a_new_topic_takes_calls_to_propagate() {
    let (emulator, client) = start(Emulator::builder().topic_propagation_calls(2)).await;
    let topic = Topic { name: TOPIC.into(), ..Topic::default() };
    for _ in 0..2 {
        client
            .grpc("google.pubsub.v1.Publisher/CreateTopic", &format!("name={TOPIC}"), &topic)
            .await
            .unwrap();
    }
    let get = GetTopicRequest { topic: TOPIC.into() };
    let answer =
        client.grpc("google.pubsub.v1.Publisher/GetTopic", &format!("topic={TOPIC}"), &get).await;
    assert_eq!(answer.unwrap().decode::<Topic>(), topic);
    for _ in 0..3 {
        client.publish(&[""]).await.unwrap();
    }
    emulator.delete_topic(TOPIC);
    client.publish(&[""]).await.unwrap();

    use Code::{AlreadyExists, NotFound, Ok};
    assert_eq!(statuses(&emulator), [Ok, AlreadyExists, Ok, NotFound, NotFound, Ok, NotFound]);
    assert_eq!(emulator.counters().topics_created, 1);
}

#[tokio::test]
async fn topic_settings_are_checked_and_read_back() {
    let (emulator, client) = start(Emulator::builder()).await;
    let path = format!("v1/{TOPIC}");
    for settings in [
        json!({"messageRetentionDuration": "599s"}),
        json!({"messageRetentionDuration": "2678401s"}),
        json!({"kmsKeyName": "key"}),
        json!({"messageStoragePolicy": {"enforceInTransit": true}}),
        json!({"messageStoragePolicy": {"allowedPersistenceRegions": ["mars"]}}),
        json!({"labels": {"Team": "a"}}),
    ] {
        assert_eq!(client.rest("PUT", &path, settings.clone()).await.0, 400, "{settings}");
    }
    let settings = json!({
        "name": TOPIC,
        "labels": {"team": ""},
        "kmsKeyName": "projects/p/locations/l/keyRings/r/cryptoKeys/k",
        "messageRetentionDuration": "600s",
        "messageStoragePolicy": {"allowedPersistenceRegions": ["us-east1"], "enforceInTransit": true},
    });
    assert_eq!(client.rest("PUT", &path, settings.clone()).await, (200, settings));
    assert_eq!(emulator.topic(TOPIC).unwrap().message_retention, Some(Duration::from_secs(600)));
}
