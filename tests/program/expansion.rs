//! An event that grows as it is encoded is given up at the limit, and its policy still applies.

use rustix::process::Signal;
use serde_json::json;
use vector_gcp_emulator::Emulator;

use crate::{
    client::{Client, client_of, gzip, http_source},
    pipelines::{DEAD_LETTERS, JSON_IN, dead_letters, emulator, to_tasks},
    support::{Process, Scratch, published, pubsub_sink},
};

const MB: usize = 1_000_000;
const JSON: &str = "encoding.codec = 'json'\n";

async fn start(config: &str) -> (Scratch, Process, Client) {
    let scratch = Scratch::new(config);
    let mut process = scratch.start();
    let client = client_of(&mut process, "in").await;
    (scratch, process, client)
}

async fn post(client: &Client, gzipped: Vec<u8>, status: u16, text: &str) {
    let answer = client.send("POST /", &[("content-encoding", "gzip")], gzipped).await;
    answer.unwrap().assert(status, text);
}

fn pubsub(emulator: &Emulator, more: &str) -> String {
    http_source("") + &pubsub_sink(emulator, "in", more)
}

fn tasks(emulator: &Emulator, url: &str, more: &str) -> String {
    to_tasks(emulator.address(), &format!("http.url = 'https://worker.test/{url}'\n{more}"))
        .replace(JSON_IN, &http_source(""))
        .replace("'text'", "'json'")
}

#[tokio::test]
async fn a_request_of_control_characters_is_dead_lettered_whole_in_little_memory() {
    let emulator = emulator().await;
    let (scratch, process, client) =
        start(&pubsub(&emulator, &[JSON, DEAD_LETTERS].concat())).await;
    post(&client, gzip(&vec![1; 99 * MB]), 200, "").await;
    process.assert_peak_memory_below(520);
    let letter = &dead_letters(&scratch)[0];
    assert_eq!(letter["status"], "LIMIT_EXCEEDED");
    assert!(letter["packed_fields"]["/event/message"] == "AQEB".repeat(33 * MB));
}

#[tokio::test]
async fn a_packed_letter_is_replayed_through_a_codec_that_it_fits() {
    let emulator = emulator().await;
    let config = pubsub(&emulator, &[JSON, DEAD_LETTERS].concat());
    let (scratch, process, client) = start(&config).await;
    let line = "\u{1}".repeat(2 * MB);
    post(&client, gzip(line.as_bytes()), 200, "").await;
    process.stop(Signal::TERM).await.assert(0, &[]);

    scratch.configure(&config.replacen("'json'", "'text'", 1));
    let replay = scratch.spawn(&["replay", "-c", "pipeline.toml", "--sink", "out", "dead.ndjson"]);
    replay.finish().await.assert(0, &["1 delivered"]);
    assert!(published(&emulator) == [line]);
}

/// Written out, the line would be 120 MB as JSON and 60 MB in a URL, and then be copied.
#[tokio::test]
async fn every_codec_and_template_stops_at_its_limit_under_every_policy() {
    let (emulator, line) = (emulator().await, gzip(&vec![1; 20 * MB]));
    let avro = r#"{"type":"record","name":"r","fields":[{"name":"message","type":"bytes"}]}"#;
    let to_topic = [
        JSON.to_owned(),
        format!("{JSON}encoding.json.pretty = true"),
        "encoding.codec = 'logfmt'".into(),
        "encoding = { codec = 'csv', csv.fields = ['message', 'message', 'message'] }".into(),
        format!("encoding = {{ codec = 'avro', avro.schema = '{avro}' }}"),
        format!("{JSON}attributes.all = '{{{{ . }}}}'"),
        format!("{JSON}attributes_field = '.'"),
        format!("{JSON}ordering_key = '{{{{ message }}}}'"),
    ];
    let to_queue = [("", ""), ("{{ message }}", ""), ("", "http.headers.X-All = '{{ . }}'")];
    let configs = (to_topic.iter().map(|more| pubsub(&emulator, more)))
        .chain(to_queue.map(|(url, more)| tasks(&emulator, url, more)));
    let policies = ["on_failure = 'fail'", "on_failure = 'drop'", DEAD_LETTERS];
    for (config, policy) in configs.zip(policies.iter().cycle()) {
        println!("{config}{policy}");
        let (_scratch, mut process, client) = start(&(config + policy)).await;
        post(&client, line.clone(), if policy.contains("'fail'") { 400 } else { 200 }, "").await;
        assert!(process.logs("LIMIT_EXCEEDED").await.len() < 10_000);
        process.assert_peak_memory_below(220);
    }
    assert_eq!((emulator.counters().messages, emulator.tasks().len()), (0, 0));
}

#[tokio::test]
async fn names_and_indentation_that_repeat_for_every_item_stop_at_the_limit() {
    let emulator = emulator().await;
    let long_name = json!({ "k".repeat(100_000): vec![0; 100_000] });
    let deep = (0..120).fold(json!(vec![0; 1_000_000]), |inner, _| json!({ "a": inner }));
    let pretty = "encoding = { codec = 'json', json.pretty = true }\n";
    for (event, encoding) in [(long_name, "encoding.codec = 'logfmt'\n"), (deep, pretty)] {
        let sink = pubsub_sink(&emulator, "in", &[encoding, DEAD_LETTERS].concat());
        let (scratch, process, client) =
            start(&(http_source("decoding.codec = 'json'") + &sink)).await;
        post(&client, gzip(event.to_string().as_bytes()), 200, "").await;
        assert!(scratch.read("dead.ndjson").contains("LIMIT_EXCEEDED"));
        process.assert_peak_memory_below(350);
    }
}

/// Each would be 9 MB, which Pub/Sub takes, and all are encoded before any is sent.
#[tokio::test]
async fn a_batch_of_small_events_cannot_grow_a_thousandfold() {
    let emulator = emulator().await;
    let sink = pubsub_sink(&emulator, "in", "encoding.codec = 'logfmt'\non_failure = 'drop'");
    let (_scratch, mut process, client) =
        start(&(http_source("decoding.codec = 'json'") + &sink)).await;
    let line = json!({ "k".repeat(3000): vec![0; 3000] }).to_string() + "\n";
    post(&client, gzip(line.repeat(50).as_bytes()), 200, "").await;
    process.logs("LIMIT_EXCEEDED").await;
    process.assert_peak_memory_below(120);
}

#[tokio::test]
async fn a_stream_sink_refuses_an_event_past_256_mib() {
    let sink = format!("[sinks.out]\ntype = 'console'\ninputs = ['in']\n{JSON}");
    let (_scratch, mut process, client) = start(&(http_source("") + &sink)).await;
    post(&client, gzip(&vec![1; 45 * MB]), 400, "").await;
    process.logs("the limit of 268435456 bytes").await;
    process.assert_peak_memory_below(200);
}
