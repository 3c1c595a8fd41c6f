use std::time::Duration;

use serde_json::json;
use vector_gcp_emulator::{Code, Emulator, Fault, Status, Violation, faults};

use crate::{
    TOPIC,
    client::{start, statuses},
};

#[tokio::test]
async fn scripted_statuses_skip_health_checks_and_run_out() {
    let (emulator, client) = start(Emulator::builder().topic(TOPIC)).await;
    emulator.set_faults(faults::next([
        Code::Aborted.into(),
        Fault::store_then_refuse(Code::Unavailable, "100% lost"),
        Fault::BadGateway,
    ]));
    assert_eq!(client.rest("GET", &format!("v1/{TOPIC}"), json!({})).await.0, 200);
    assert!(client.publish(&[""]).await.unwrap().is(Code::Aborted));
    assert_eq!(client.publish(&[""]).await.unwrap().headers["grpc-message"], "100%25 lost");
    assert_eq!(client.publish(&[""]).await.unwrap().http, 502);
    assert!(client.publish(&[""]).await.unwrap().is(Code::Ok));
    assert_eq!(emulator.counters().messages, 2);
}

#[tokio::test]
async fn a_script_can_refuse_messages_as_a_schema_would() {
    let (emulator, client) = start(Emulator::builder().topic(TOPIC)).await;
    emulator.set_faults(|call| {
        let status = Status::new(Code::InvalidArgument, "Not Avro.")
            .with_reason("pubsub.googleapis.com", "INVALID_JSON_AVRO_MESSAGE");
        call.messages
            .iter()
            .any(|message| message.text() == "hello")
            .then_some(Fault::Refuse(status))
    });
    assert!(client.publish(&[""]).await.unwrap().headers.contains_key("grpc-status-details-bin"));
    let body = json!({"messages": [{"data": "aGk="}, {"data": "aGVsbG8="}]});
    let (_, reply) = client.rest("POST", &format!("v1/{TOPIC}:publish"), body).await;
    assert_eq!(reply["error"]["details"][0]["reason"], "INVALID_JSON_AVRO_MESSAGE");
    assert!(emulator.messages().is_empty());
}

#[tokio::test]
async fn random_faults_repeat_with_their_seed() {
    let run = async || {
        let (emulator, client) =
            start(Emulator::builder().topic(TOPIC).faults(faults::random(7, 0.5))).await;
        for _ in 0..60 {
            client.publish(&[""]).await.unwrap();
        }
        (statuses(&emulator), emulator.messages().len())
    };
    let (codes, stored) = run().await;
    let answered = codes.iter().filter(|code| **code == Code::Ok).count();
    assert!(0 < answered && answered < stored && stored < 60);
    assert_eq!(run().await, (codes, stored));
}

#[tokio::test]
async fn reset_fails_its_call_and_goaway_finishes_it() {
    for (fault, served) in [(Fault::Reset, false), (Fault::GoAway, true)] {
        let (emulator, client) =
            start(Emulator::builder().topic(TOPIC).faults(faults::next([fault]))).await;
        assert_eq!(client.publish(&[""]).await.is_ok(), served);
        assert_eq!(emulator.messages().len(), usize::from(served));
        // The pool may hand out the closing connection once more before it notices.
        for _ in 0..3 {
            let _ = client.publish(&[""]).await;
        }
        assert_eq!(emulator.counters().connections, 2);
    }
}

#[tokio::test]
async fn two_calls_in_flight_for_one_key_are_a_violation() {
    let (emulator, client) =
        start(Emulator::builder().topic(TOPIC).latency(Duration::from_millis(200))).await;
    let publish = async |key| client.publish(&[key]).await.unwrap();
    tokio::join!(publish("a"), publish("a"), publish("b"), publish(""), publish(""));
    assert_eq!(
        emulator.violations(),
        [Violation::Overlap { topic: TOPIC.into(), key: "a".into() }]
    );
    assert_eq!(emulator.counters().peak_calls_in_flight, 5);
}

#[tokio::test]
async fn retrying_an_abandoned_call_is_no_violation() {
    let (emulator, client) =
        start(Emulator::builder().topic(TOPIC).faults(faults::next([Fault::Hang]))).await;
    tokio::select! {
        answer = client.publish(&["a"]) => panic!("a hung call was answered: {answer:?}"),
        arrived = emulator.wait_for(|counters| counters.calls == 1) => arrived.unwrap(),
    };
    client.publish(&["a"]).await.unwrap();
    emulator.wait_for(|counters| counters.calls_in_flight == 0).await.unwrap();
    assert_eq!(statuses(&emulator), [Code::Cancelled, Code::Ok]);
    assert_eq!(emulator.violations(), []);
}
