//! What can be known before any task is created: `build`, lineage and the health check.

use serde_json::json;
use vector_gcp_emulator::ENQUEUER;
use vector_gcp_tasks::{CloudTasksSink, Headers};

use crate::{Builder, JOBS, assert_says, emulator, open, queue, sink};

/// Needs no runtime, and has nothing that may be called or read.
fn inert() -> Builder {
    CloudTasksSink::builder()
        .destination_resolver(|_| unreachable!())
        .serializer(|_| unreachable!())
        .task_id_extractor(|_| unreachable!())
        .service_account_key_file("absent.json")
}

#[test]
fn an_incomplete_or_contradictory_description_is_refused() {
    let slow = serde_json::from_value(json!({ "request": { "timeout_secs": 30.5 } })).unwrap();
    let cases = [
        (CloudTasksSink::builder().serializer(|_| Ok(None)), "call `queue`"),
        (CloudTasksSink::builder().queue(queue("jobs")), "call `serializer`"),
        (inert().writer_options(slow), "at most 30"),
        (inert().common_headers(Headers([("Host".into(), "h".into())].into())), "\"Host\""),
        (inert().emulator_endpoint("localhost:8123"), "combined with `credentials_path`"),
        (inert().emulator_endpoint("http://localhost"), "expected `host:port`"),
    ];
    for (builder, named) in cases {
        assert_says(builder.build().unwrap_err(), &[named]);
    }
}

#[test]
fn lineage_names_a_fixed_queue_only() {
    let dataset = json!(inert().queue(queue("jobs")).build().unwrap().lineage());
    assert_eq!(dataset["namespace"], "cloudtasks");
    assert_eq!(dataset["name"], "queue:demo:europe-west1:jobs");
    assert_eq!(dataset["facets"]["gcp"]["resource"], JOBS);
    assert_eq!(inert().build().unwrap().lineage(), None);
}

#[test]
fn debug_output_shows_no_secret() {
    let connection = serde_json::from_value(json!({ "api_key": "hunter2" })).unwrap();
    let headers = Headers([("X-Key".into(), "hunter2".into())].into());
    let task = crate::tasks(["a"]).remove(0).with_header("X-Key", "hunter2");
    let sink = inert().connection_options(connection).common_headers(headers).build().unwrap();
    assert!(!format!("{sink:?} {task:?}").contains("hunter2"));
}

#[tokio::test]
async fn the_health_check_needs_only_the_right_to_enqueue() {
    let emulator = emulator().await;
    emulator.grant_only(ENQUEUER);
    let writer = open(sink(&emulator)).await;
    assert!(writer.check_health().await.is_healthy());
    emulator.delete_queue(JOBS);
    let health = writer.check_health().await;
    assert!(!health.is_healthy());
    assert_says(format!("{health:?}"), &["gcloud tasks queues create jobs", "cloudtasks.enqueuer"]);
}
