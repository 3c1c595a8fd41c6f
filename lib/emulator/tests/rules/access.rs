use googleapis_tonic_google_cloud_tasks_v2::google::iam::v1::{
    TestIamPermissionsRequest, TestIamPermissionsResponse,
};
use serde_json::json;
use vector_gcp_emulator::{Code, ENQUEUER, Emulator, PUBLISHER};

use crate::{QUEUE, TOPIC, client::start, tasks::create_over_rest};

#[tokio::test]
async fn a_token_can_expire_mid_run() {
    let (emulator, mut client) =
        start(Emulator::builder().topic(TOPIC).require_tokens(["secret"])).await;
    assert!(client.publish(&[""]).await.unwrap().is(Code::Unauthenticated));
    client.headers = vec![("authorization", "Bearer secret")];
    assert!(client.publish(&[""]).await.unwrap().is(Code::Ok));
    emulator.require_tokens(["fresh"]);
    assert!(client.publish(&[""]).await.unwrap().is(Code::Unauthenticated));
    assert!(!format!("{:?}", emulator.calls()).contains("secret"));
}

#[tokio::test]
async fn a_publisher_can_only_publish_and_test_its_permissions() {
    let (emulator, client) = start(Emulator::builder().topic(TOPIC).grant_only(PUBLISHER)).await;
    assert!(client.publish(&[""]).await.unwrap().is(Code::Ok));
    for verb in ["GET", "PUT"] {
        assert_eq!(client.rest(verb, &format!("v1/{TOPIC}"), json!({})).await.0, 403);
    }
    let permissions = vec!["pubsub.topics.get".into(), PUBLISHER[0].into()];
    let request = TestIamPermissionsRequest { resource: TOPIC.into(), permissions };
    let answer = client
        .grpc("google.iam.v1.IAMPolicy/TestIamPermissions", &format!("resource={TOPIC}"), &request)
        .await;
    assert_eq!(answer.unwrap().decode::<TestIamPermissionsResponse>().permissions, PUBLISHER);

    emulator.grant_all();
    assert_eq!(client.rest("GET", &format!("v1/{TOPIC}"), json!({})).await.0, 200);
}

#[tokio::test]
async fn an_enqueuer_holds_nothing_on_a_missing_queue_and_cannot_attach_tokens() {
    let (emulator, client) = start(Emulator::builder().grant_only(ENQUEUER)).await;
    let asked = json!({ "permissions": ENQUEUER });
    let path = format!("v2/{QUEUE}:testIamPermissions");
    assert_eq!(client.rest("POST", &path, asked.clone()).await, (200, json!({})));
    emulator.create_queue(QUEUE);
    assert_eq!(client.rest("POST", &path, asked.clone()).await, (200, asked));

    let mut task = json!({"httpRequest": {"url": "https://example.test"}});
    assert_eq!(create_over_rest(&client, task.clone()).await.0, 200);
    task["httpRequest"]["oidcToken"] = json!({"serviceAccountEmail": "a@b"});
    assert_eq!(create_over_rest(&client, task).await.0, 403);
}
