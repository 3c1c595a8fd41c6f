use chrono::{TimeDelta, Utc};
use googleapis_tonic_google_cloud_tasks_v2::google::cloud::tasks::v2::{
    CreateTaskRequest, HttpRequest, Task, task::MessageType,
};
use serde_json::{Value, json};
use vector_gcp_emulator::{Code, Emulator};

use crate::{
    QUEUE,
    client::{Answer, Client, start},
};

const URL: &str = "https://example.test/run";

async fn create(client: &Client, name: &str) -> Answer {
    let target = HttpRequest { url: URL.into(), body: "hi".into(), ..Default::default() };
    let task = Task {
        name: name.into(),
        message_type: Some(MessageType::HttpRequest(target)),
        ..Default::default()
    };
    let request =
        CreateTaskRequest { parent: QUEUE.into(), task: Some(task), ..Default::default() };
    client
        .grpc("google.cloud.tasks.v2.CloudTasks/CreateTask", &format!("parent={QUEUE}"), &request)
        .await
        .unwrap()
}

pub async fn create_over_rest(client: &Client, task: Value) -> (u16, Value) {
    client.rest("POST", &format!("v2/{QUEUE}/tasks?$alt=json"), json!({ "task": task })).await
}

#[tokio::test]
async fn only_named_tasks_are_deduplicated() {
    let (emulator, client) = start(Emulator::builder().queue(QUEUE)).await;
    let name = format!("{QUEUE}/tasks/one");
    assert!(create(&client, &name).await.is(Code::Ok));
    assert!(create(&client, &name).await.is(Code::AlreadyExists));
    let first: Task = create(&client, "").await.decode();
    let second: Task = create(&client, "").await.decode();
    assert_ne!(first.name, second.name);

    let names: Vec<_> = emulator.tasks().into_iter().map(|task| task.name).collect();
    assert_eq!(names, [name, first.name, second.name]);
}

#[tokio::test]
async fn a_missing_queue_gives_either_status() {
    let (_emulator, client) = start(Emulator::builder()).await;
    assert!(create(&client, "").await.is(Code::FailedPrecondition));

    let (emulator, client) =
        start(Emulator::builder().every_queue_exists().missing_queue_code(Code::NotFound)).await;
    assert!(create(&client, "").await.is(Code::Ok));
    emulator.delete_queue(QUEUE);
    assert!(create(&client, "").await.is(Code::NotFound));
}

#[tokio::test]
async fn a_deadline_is_at_most_30_seconds_away() {
    let (_emulator, mut client) = start(Emulator::builder().queue(QUEUE)).await;
    for (timeout, code) in
        [("30S", Code::Ok), ("30001m", Code::InvalidArgument), ("soon", Code::Internal)]
    {
        client.headers = vec![("grpc-timeout", timeout)];
        assert!(create(&client, "").await.is(code), "{timeout}");
    }
}

#[tokio::test]
async fn task_rules_hold_up_to_their_limits() {
    let (_emulator, client) = start(Emulator::builder().queue(QUEUE)).await;
    let http = |field: &str, value: Value| {
        let mut task = json!({"httpRequest": {"url": URL, "body": "aGk="}});
        task["httpRequest"][field] = value;
        task
    };
    let with = |field: &str, value: &str| json!({"httpRequest": {"url": URL}, field: value});
    let ahead = |hours| (Utc::now() + TimeDelta::hours(hours)).to_rfc3339();
    let url = |length: usize| json!(format!("{URL:a<length$}"));
    let token = json!({"serviceAccountEmail": "a@demo.iam.gserviceaccount.com"});

    let valid = [
        http("httpMethod", json!("PATCH")),
        http("httpMethod", json!(4)),
        http("url", url(2083)),
        http("body", json!("AAAA".repeat(340_000))),
        http("oauthToken", token.clone()),
        with("scheduleTime", &ahead(719)),
        with("scheduleTime", &ahead(-1)),
        with("dispatchDeadline", "15s"),
        json!({"appEngineHttpRequest": {}, "dispatchDeadline": "86415s"}),
    ];
    let invalid = [
        json!({}),
        http("httpMethod", json!("GET")),
        http("httpMethod", json!(8)),
        http("url", url(2084)),
        http("url", json!(format!("{URL}{}", "é".repeat(400)))),
        http("url", json!("ftp://example.test")),
        http("body", json!("AAAA".repeat(350_000))),
        http("headers", json!({"a": "1\r\nb: 2"})),
        http("headers", json!({"a": "1", "A": "2"})),
        http("headers", json!({"a": "1".repeat(80 * 1024)})),
        with("name", "projects/demo/locations/us-east1/queues/other/tasks/a"),
        with("scheduleTime", &ahead(721)),
        with("dispatchDeadline", "14s"),
        with("dispatchDeadline", "1801s"),
        json!({"httpRequest": {"url": "http://example.test", "oidcToken": token}}),
        json!({"httpRequest": {"url": URL, "oidcToken": token, "oauthToken": token}}),
        json!({"appEngineHttpRequest": {"relativeUri": "/a b"}}),
        json!({"appEngineHttpRequest": {"httpMethod": "PATCH", "body": "aGk="}}),
        json!({"appEngineHttpRequest": {"headers": {"X-AppEngine-A": "1"}}}),
    ];
    for (tasks, expected) in [(&valid[..], 200), (&invalid[..], 400)] {
        for (index, task) in tasks.iter().enumerate() {
            let (http, reply) = create_over_rest(&client, task.clone()).await;
            assert_eq!(http, expected, "case {index}: {reply}");
        }
    }
}

#[tokio::test]
async fn a_task_prints_as_it_would_be_dispatched() {
    let (emulator, client) = start(Emulator::builder().queue(QUEUE)).await;
    let task = json!({"dispatchDeadline": "60s", "httpRequest": {
        "url": URL,
        "body": "aGk=",
        "headers": {"Host": "h", "Authorization": "a", "X-Google-A": "1", "X-Kept": "1"},
        "oidcToken": {"serviceAccountEmail": "a@b"},
    }});
    let (_, reply) = create_over_rest(&client, task).await;
    assert_eq!(reply["httpRequest"].get("body"), None);
    let printed = json!({
        "queue": QUEUE, "name": reply["name"], "method": "POST", "target": "http", "url": URL,
        "oidc_token": {"service_account_email": "a@b"}, "headers": {"X-Kept": "1"}, "body": "hi",
        "dispatch_deadline_secs": 60,
    });
    assert_eq!(json!(emulator.tasks()), json!([printed]));
}
