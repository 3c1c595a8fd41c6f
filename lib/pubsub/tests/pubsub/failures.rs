//! Only a message's own fault reaches the failure policy.

use std::sync::mpsc;

use vector_gcp_emulator::{Code, Fault, faults};
use vector_gcp_pubsub::{FailurePolicy, Message, Protocol::Grpc, RecordError, SinkError};

use crate::{
    LOGS, PROTOCOLS, assert_says, deliver, deliver_all, emulator, fates, messages, numbered, open,
    patient, quick, schema, sink, stored,
};

#[tokio::test]
async fn bad_messages_are_isolated_in_few_calls_and_the_rest_arrive_once_in_order() {
    for protocol in PROTOCOLS {
        let emulator = emulator().await;
        emulator.set_faults(schema);
        let mut records = numbered(2000, 1);
        (records[333].data, records[1777].data) = ("bad".into(), "bad".into());
        records[1000].attributes.insert("google".into(), "reserved".into());
        let (handle, handled) = mpsc::channel();
        let builder = sink(&emulator, quick(protocol)).failed_message_handler(move |failure| {
            std::future::ready(handle.send(failure).map_err(|_| "closed".into()))
        });
        deliver(&open(builder).await, records.clone()).await.unwrap();

        let handled: Vec<(_, Message)> = handled
            .try_iter()
            .map(|it| (it.cause.status(), serde_json::from_value(it.record().unwrap()).unwrap()))
            .collect();
        let expected =
            [("LIMIT_EXCEEDED", 1000), ("INVALID_ARGUMENT", 333), ("INVALID_ARGUMENT", 1777)];
        assert_eq!(handled, expected.map(|(status, n)| (status, records[n].clone())));
        let survivors = (0..2000).filter(|n| ![333, 1000, 1777].contains(n));
        assert_eq!(stored(&emulator), survivors.map(|n| n.to_string()).collect::<Vec<_>>());
        assert!(emulator.counters().calls <= 60, "{emulator:?}");
    }
}

#[tokio::test]
async fn under_drop_no_refusal_drops_anything_whether_it_passes_or_lasts() {
    let cases = [
        (Fault::from(Code::Unavailable), "UNAVAILABLE"),
        (Fault::BadGateway, "502"),
        (Code::Unauthenticated.into(), "credentials"),
        (Code::PermissionDenied.into(), "pubsub.topics.publish"),
        (Code::NotFound.into(), "NOT_FOUND"),
        (Code::FailedPrecondition.into(), "KMS key"),
    ];
    for protocol in PROTOCOLS {
        for (fault, named) in cases.clone() {
            let emulator = emulator().await;
            let mut options = patient(protocol);
            options.request.retry_attempts = Some(9);
            let writer = open(sink(&emulator, options).failure_policy(FailurePolicy::drop())).await;
            emulator.set_faults(faults::next(vec![fault.clone(); 9]));
            deliver_all(&writer, messages(0..3)).await;
            assert_eq!(stored(&emulator), ["0", "1", "2"]);

            emulator.set_faults(move |call| call.method.delivers().then(|| fault.clone()));
            let error = deliver(&writer, messages(3..6)).await.unwrap_err();
            assert_says(error, &[LOGS, named, "attempts: 10"]);
            assert_eq!(writer.totals().handled, 0);
            assert!(writer.submit(messages(["later"])).await.is_err());
        }
    }
}

#[tokio::test]
async fn by_default_a_bad_message_fails_with_those_behind_it_and_then_its_key_resumes() {
    let emulator = emulator().await;
    emulator.set_faults(schema);
    let writer = open(sink(&emulator, patient(Grpc))).await;
    let mut records = numbered(6, 2);
    records[2].data = "bad".into();
    let report = deliver(&writer, records.clone()).await.unwrap();
    assert_eq!(
        fates(&report),
        ["delivered", "delivered", "INVALID_ARGUMENT", "delivered", "blocked", "delivered"]
    );
    deliver_all(&writer, vec![records[4].clone()]).await;
}

#[tokio::test]
async fn a_wholesale_refusal_fails_the_sink_instead_of_dropping_everything() {
    // If calls without messages are refused too, no message is at fault.
    let cases = [(false, "max_consecutive_rejections", 4), (true, "Check `project`", 0)];
    for (every_call, named, dropped) in cases {
        let emulator = emulator().await;
        emulator.set_faults(move |call| {
            (every_call || call.method.delivers()).then(|| Code::InvalidArgument.into())
        });
        let builder = sink(&emulator, quick(Grpc)).failure_policy(FailurePolicy::drop());
        let writer = open(builder.max_consecutive_rejections(5)).await;
        assert_says(deliver(&writer, numbered(50, 1)).await.unwrap_err(), &[named]);
        assert_eq!(writer.totals().handled, dropped);
    }
}

#[tokio::test]
async fn a_handlers_error_fails_the_sink() {
    let emulator = emulator().await;
    let builder = sink(&emulator, quick(Grpc))
        .serializer(|_| Err(RecordError::new("no such field")))
        .failed_message_handler(async |failure| Err(format!("full: {failure}").into()));
    let error = deliver(&open(builder).await, messages(["a"])).await.unwrap_err();
    assert!(matches!(error, SinkError::Handler { .. }));
    assert_says(error, &["full: ENCODING_FAILED", "no such field"]);
}
