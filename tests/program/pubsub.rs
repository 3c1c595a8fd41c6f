//! The options of `gcp_pubsub`, from the config to what is stored.

use std::time::Duration;

use serde_json::json;
use vector_gcp_emulator::{Emulator, Protocol};

use crate::{
    mock::Mock,
    pipelines::{
        JSON_IN, TEXT_IN, as_endpoint, assert_refused, emulator, lines, numbers, outage, schema,
        to_pubsub,
    },
    support::{PROGRAM, Process, Scratch, TOPIC, published},
};

#[tokio::test]
async fn a_line_is_published_while_input_stays_open_and_blank_lines_harm_nothing() {
    let emulator = emulator().await;
    let scratch = Scratch::new(&to_pubsub(TEXT_IN, &emulator, "request.concurrency = 'none'"));
    let mut process = scratch.start();
    process.feed("\u{feff}0\r\n").await;
    emulator.wait_for(|counters| counters.messages == 1).await.unwrap();
    process.feed(lines(1..50) + "\n" + &lines(50..100)).await;
    process.finish().await.assert(0, &[]);
    assert_eq!(published(&emulator), numbers(0..100));
}

#[tokio::test]
async fn events_choose_their_topic_key_and_attributes() {
    let emulator = emulator().await;
    let options = "topic = 'logs-{{ service }}'
        fallback_topic = 'logs'
        ordering_key = '{{ user }}'
        attributes = { env = 'prod', level = '{{ level }}' }
        attributes_field = 'labels'
        create_topic = { message_retention_secs = 600, labels.team = 'web' }";
    let events = [
        json!({ "message": "a", "service": "web", "user": 7, "level": "info", "labels": { "env": "test", "n": 1, "no": null } }),
        json!({ "message": "b", "service": "../other", "user": null, "level": null }),
        json!({ "message": "", "user": "" }),
    ];
    Scratch::new(&to_pubsub(JSON_IN, &emulator, options)).run(lines(events)).await.assert(0, &[]);

    let mut stored = emulator.messages();
    stored.sort_by_key(|message| message.data.clone());
    let stored =
        stored.iter().map(|it| json!([it.topic, it.text(), it.ordering_key, it.attributes]));
    let web = "projects/demo/topics/logs-web";
    let expected = [
        json!([TOPIC, "", "", { "env": "prod" }]),
        json!([web, "a", "7", { "env": "prod", "level": "info", "n": "1" }]),
        json!([TOPIC, "b", "", { "env": "prod" }]),
    ];
    assert_eq!(stored.collect::<Vec<_>>(), expected);
    let settings =
        json!({ "name": web, "message_retention_secs": 600, "labels": { "team": "web" } });
    assert_eq!(json!(emulator.topic(web)), settings);
}

#[tokio::test]
async fn tuning_options_shape_the_requests() {
    type Check = fn(&Emulator) -> bool;
    let cases: [(&str, Check); 10] = [
        ("", |it| it.calls().len() == 1 && it.calls()[0].protocol == Protocol::Grpc),
        ("protocol = 'http'", |it| it.calls()[0].protocol == Protocol::Rest),
        ("compression = 'gzip'", |it| it.calls()[0].header("grpc-encoding") == Some("gzip")),
        ("request.timeout_secs = 7", |it| it.calls()[0].header("grpc-timeout") == Some("7000m")),
        (
            "acknowledgements = false\nrequest = { rate_limit_num = 9, rate_limit_duration_secs = 2, \
             retry_jitter_mode = 'None', adaptive_concurrency.initial_concurrency = 1 }",
            |it| it.calls().len() == 1,
        ),
        ("batch.max_bytes = 100", |it| it.calls().iter().all(|call| call.size <= 100)),
        ("max_in_flight_messages = 5", |it| it.calls().len() >= 20),
        ("max_in_flight_bytes = 1", |it| it.calls().len() == 100),
        ("batch.max_events = 10\nrequest.concurrency = 2", |it| {
            it.calls().len() == 10 && it.counters().peak_calls_in_flight <= 2
        }),
        ("batch.max_events = 10\nchannel_pool_size = 3", |it| it.counters().connections == 3),
    ];
    for (options, check) in cases {
        let emulator = Emulator::builder().topic(TOPIC).latency(Duration::from_millis(2));
        let emulator = emulator.start().await.unwrap();
        let options = format!("healthcheck = false\nbatch.timeout_secs = 3600\n{options}");
        Scratch::new(&to_pubsub(TEXT_IN, &emulator, &options))
            .run(lines(0..100))
            .await
            .assert(0, &[]);
        assert!(emulator.counters().messages == 100 && check(&emulator), "{options}: {emulator:?}");
    }
}

#[tokio::test]
async fn a_bad_event_stops_the_program_naming_its_line_after_what_came_before() {
    let cases = [
        (json!({ "message": "bad" }), "INVALID_ARGUMENT", "on_failure"),
        (json!({ "other": 1 }), "`encoding`", "on_failure"),
        (
            json!({ "message": "m", "labels": { "path": "x".repeat(1025) } }),
            "\"path\" is 1025",
            "on_failure",
        ),
        (json!({ "message": "m", "labels": [] }), "expected an object", "on_failure"),
        (json!({ "message": "m", "t": "/" }), "not a topic id", "fallback_topic"),
    ];
    for (mut bad, reason, option) in cases {
        let emulator = emulator().await;
        emulator.set_faults(schema);
        let options = "topic = 'log{{ t }}'\non_failure = 'fail'\nordering_key = 'k'\nattributes_field = 'labels'";
        let scratch = Scratch::new(&to_pubsub(JSON_IN, &emulator, options));
        bad.as_object_mut().unwrap().entry("t").or_insert("s".into());
        let mut process = scratch.start();
        process.feed(format!("{}\n\n{bad}\n", json!({ "message": "a", "t": "s" }))).await;
        process.exit().await.assert(1, &["line 3", reason, option]);
        assert_eq!(published(&emulator), ["a"]);
    }
}

#[tokio::test]
async fn under_drop_an_attribute_that_is_not_text_costs_only_its_own_event() {
    let emulator = emulator().await;
    let options = "on_failure = 'drop'\nordering_key = 'k'\nattributes.line = '{{ message }}'";
    let ended = Scratch::new(&to_pubsub(TEXT_IN, &emulator, options)).run(b"a\n\xff\nb\n").await;
    ended.assert(0, &["dropped", "`attributes.line`", "not UTF-8"]);
    assert_eq!(published(&emulator), ["a", "b"]);
}

#[tokio::test]
async fn a_spent_budget_exits_with_its_cause_even_under_drop() {
    type Prepare = fn(&Emulator);
    let cases: [(&str, Prepare, &str); 4] = [
        (
            "recovery = { initial_backoff_secs = 0.001, max_attempts = 3 }",
            |it| it.grant_only(["none"]),
            "needs pubsub.topics.publish",
        ),
        (
            "request = { retry_attempts = 2, retry_initial_backoff_secs = 0.001 }",
            |it| it.set_faults(outage),
            "attempts: 3",
        ),
        ("create_disposition = 'create_never'", |it| it.delete_topic(TOPIC), "create_never"),
        ("max_consecutive_rejections = 2", |it| it.set_faults(schema), "2 records in a row"),
    ];
    for (options, prepare, named) in cases {
        let emulator = emulator().await;
        prepare(&emulator);
        let scratch = Scratch::new(&to_pubsub(
            TEXT_IN,
            &emulator,
            &format!("on_failure = 'drop'\n{options}"),
        ));
        scratch.run("bad\nbad\n").await.assert(1, &[TOPIC, named]);
    }
}

#[tokio::test]
async fn a_gateway_may_answer_briefly_but_another_servers_success_stores_nothing() {
    let cases = [("{}", 0), ("", 0), ("<html>Sign in</html>", 1), ("{\"status\":\"ok\"}", 1)];
    for (reply, code) in cases {
        let mut gateway = Mock::start(move |_, _| (200, reply.into())).await;
        let scratch = Scratch::new(&format!(
            "{TEXT_IN}[sinks.out]
            type = 'gcp_pubsub'\ninputs = ['in']\nproject = 'demo'\ntopic = 'logs'\nencoding.codec = 'text'
            endpoint = 'http://{}/gcp'\nskip_authentication = true\nrecovery.max_attempts = 1",
            gateway.address
        ));
        let mut process = scratch.start();
        process.logs(if code == 0 { "is healthy" } else { "failed its health check" }).await;
        process.feed("a\n").await;
        process.finish().await.assert(code, &["not Pub/Sub's"][..code as usize]);
        let request = gateway.seen(1).await.pop().unwrap();
        assert_eq!(request.uri(), "/gcp/v1/projects/demo/topics/logs:publish");
        assert_eq!(request.body(), r#"{"messages":[{"data":"YQ=="}]}"#);
    }
}

#[tokio::test]
async fn the_emulator_variable_is_followed_and_logged() {
    let emulator = emulator().await;
    let scratch =
        Scratch::new(&to_pubsub(TEXT_IN, &emulator, "").replace("emulator_endpoint", "#"));
    let mut command = scratch.command(PROGRAM, &["-c", "pipeline.toml"]);
    let mut process =
        Process::spawn(command.env("PUBSUB_EMULATOR_HOST", emulator.address().to_string()));
    process.feed("a\n").await;
    process.finish().await.assert(0, &["PUBSUB_EMULATOR_HOST"]);
    assert_eq!(published(&emulator), ["a"]);
}

#[tokio::test]
async fn options_that_cannot_work_are_refused_at_load() {
    let emulator = emulator().await;
    let with = |options| to_pubsub(TEXT_IN, &emulator, options);
    assert_refused([
        (with("create_disposition = 'create_never'\ncreate_topic.max_topics = 1"), "contradicts"),
        (with("credentials_path = 'key.json'"), "combined with `credentials_path`"),
        (with("").replace("127.0.0.1:", "127.0.0.1/"), "expected `host:port`"),
        (as_endpoint(&with(""), "ftp"), "`https://`"),
        (with("topic = '{{ service }}'"), "dangerously_allow_unconfined"),
        (with("topic = 'projects/other/topics/logs'"), "not a topic id"),
        (with("attributes.googKey = 'v'"), "reserves"),
        (with("batch.max_events = 1001"), "at most 1000"),
        (with("recovery.initial_backoff_secs = 0"), "above 0"),
        (with("orderingkey = 'k'"), "ordering_key"),
    ])
    .await;
    assert_eq!(emulator.counters().connections, 0);
}
