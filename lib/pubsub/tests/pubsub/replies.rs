//! What is read from a reply besides its code: details, message ids, and a refused stream.

use std::time::Duration;

use vector_gcp_emulator::{Code, Detail, Fault, Method, Status, faults};
use vector_gcp_pubsub::{FailurePolicy, Message, Protocol::Grpc};

use crate::{
    PROTOCOLS, assert_says, calls, deliver, deliver_all, emulator, fates, messages, open, patient,
    sink, stored,
};

#[tokio::test]
async fn a_messages_fault_is_its_own_whatever_the_text_says() {
    let bare = Status::new(Code::InvalidArgument, "No API key, topic name or x-goog-a here.");
    for protocol in PROTOCOLS {
        for status in
            [bare.clone(), bare.clone().with_reason("pubsub.googleapis.com", "SMT_FAILURE")]
        {
            let (emulator, questions) = (emulator().await, usize::from(status == bare));
            emulator.set_faults(move |call| {
                let is_bad = call.messages.iter().any(|message| message.data == "bad");
                is_bad.then(|| Fault::Refuse(status.clone()))
            });
            let writer = open(sink(&emulator, patient(protocol))).await;
            let report = deliver(&writer, messages(["bad", "good", "bad"])).await.unwrap();
            assert_eq!(fates(&report), ["INVALID_ARGUMENT", "delivered", "INVALID_ARGUMENT"]);
            assert_eq!(calls(&emulator, Method::TestTopicPermissions).len(), questions);
        }
    }
}

#[tokio::test]
async fn details_that_blame_the_call_drop_nothing_even_after_a_success() {
    let bare = Status::new(Code::InvalidArgument, "Message failed schema validation.");
    let disabled = Status::new(Code::PermissionDenied, "No.");
    let cases = [
        (bare.clone().with_reason("googleapis.com", "API_KEY_INVALID"), "(API_KEY_INVALID)"),
        (bare.with(Detail::BadRequest("topic".into())), "Check `project`"),
        (disabled.with_reason("googleapis.com", "SERVICE_DISABLED"), "Enable the API"),
    ];
    for protocol in PROTOCOLS {
        for (status, named) in cases.clone() {
            let emulator = emulator().await;
            let builder = sink(&emulator, patient(protocol)).failure_policy(FailurePolicy::drop());
            let writer = open(builder).await;
            deliver_all(&writer, messages(["first"])).await;
            emulator.set_faults(faults::next(vec![Fault::Refuse(status); 10]));
            assert_says(deliver(&writer, messages(0..3)).await.unwrap_err(), &[named]);
            assert_eq!(writer.totals().handled, 0);
        }
    }
}

#[tokio::test]
async fn a_retry_waits_as_long_as_retry_info_asks() {
    let delay = Duration::from_millis(250);
    for protocol in PROTOCOLS {
        let emulator = emulator().await;
        let status = Status::new(Code::ResourceExhausted, "Quota.").with(Detail::RetryInfo(delay));
        emulator.set_faults(faults::next([Fault::Refuse(status)]));
        deliver_all(&open(sink(&emulator, patient(protocol))).await, messages(["a"])).await;
        let calls = calls(&emulator, Method::Publish);
        assert!(calls[1].received - calls[0].received >= delay);
    }
}

#[tokio::test]
async fn a_reply_with_the_wrong_number_of_ids_has_stored_nothing() {
    for protocol in PROTOCOLS {
        let emulator = emulator().await;
        let writer = open(sink(&emulator, patient(protocol))).await;
        emulator.set_faults(faults::next([0, 2, 4].map(Fault::MessageIds)));
        deliver_all(&writer, messages(0..3)).await;
        assert_eq!(stored(&emulator), ["0", "1", "2"]);

        emulator.set_faults(|_| Some(Fault::MessageIds(1)));
        let error = deliver(&writer, messages(0..3)).await.unwrap_err();
        assert_says(error, &["1 message ids for 3 messages", "attempts: 10"]);
    }
}

#[tokio::test]
async fn a_refused_stream_costs_no_attempt() {
    let (emulator, mut options) = (emulator().await, patient(Grpc));
    options.request.retry_attempts = Some(0);
    emulator.set_faults(faults::next(vec![Fault::RefuseStream; 3]));
    deliver_all(&open(sink(&emulator, options)).await, messages(["a"])).await;
    assert_eq!(calls(&emulator, Method::Publish).len(), 4);
}

#[tokio::test]
async fn a_traced_message_is_published() {
    for protocol in PROTOCOLS {
        let emulator = emulator().await;
        let traced = Message::new("a").with_attribute("googclient_traceparent", "00-1-2-01");
        deliver_all(&open(sink(&emulator, patient(protocol))).await, vec![traced.clone()]).await;
        assert_eq!(emulator.messages()[0].attributes, traced.attributes);
    }
}
