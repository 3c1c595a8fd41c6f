//! Pieces of the configs, input and faults with which the sinks are tested.

use std::ops::Range;

use serde_json::Value;
use vector_gcp_emulator::{Call, Code, Emulator, Fault};

use crate::support::{Scratch, TOPIC, pubsub_sink};

pub const QUEUE: &str = "projects/demo/locations/europe-west1/queues/jobs";

pub const TEXT_IN: &str = "[sources.in]\ntype = 'stdin'\n";
pub const JSON_IN: &str = "[sources.in]\ntype = 'stdin'\ndecoding.codec = 'json'\n";

/// Ends the options of the sink `out`, and writes its dead letters to `dead.ndjson`.
pub const DEAD_LETTERS: &str = "on_failure = 'dead_letter'
    [sinks.dead]
    type = 'file'
    inputs = ['out.dead_letter']
    path = 'dead.ndjson'
    encoding.codec = 'json'\n";

/// Has the topic `logs` and the queue `jobs`.
pub async fn emulator() -> Emulator {
    Emulator::builder().topic(TOPIC).queue(QUEUE).start().await.unwrap()
}

/// `source`, then a Pub/Sub sink `out` that sends each event's `message`.
pub fn to_pubsub(source: &str, emulator: &Emulator, more: &str) -> String {
    source.to_owned() + &pubsub_sink(emulator, "in", &format!("encoding.codec = 'text'\n{more}"))
}

/// A second Pub/Sub sink, `other`.
pub fn other_sink(emulator: &Emulator, input: &str, more: &str) -> String {
    pubsub_sink(emulator, input, more).replace("sinks.out", "sinks.other")
}

/// JSON from standard input, then a Cloud Tasks sink `out` that sends each event's `message`.
pub fn to_tasks(address: impl std::fmt::Display, more: &str) -> String {
    let queue = if more.starts_with("queue =") { "" } else { "queue = 'jobs'" };
    format!(
        "{JSON_IN}[sinks.out]\ntype = 'gcp_cloud_tasks'\ninputs = ['in']\nproject = 'demo'\nlocation = 'europe-west1'
        emulator_endpoint = '{address}'\nencoding.codec = 'text'\n{queue}\n{more}\n"
    )
}

/// Turns a config for the emulator into one that reaches it as an `endpoint`, with credentials.
pub fn as_endpoint(config: &str, scheme: &str) -> String {
    config.replace("emulator_endpoint = '", &format!("endpoint = '{scheme}://"))
}

pub fn numbers(range: Range<usize>) -> Vec<String> {
    range.map(|number| number.to_string()).collect()
}

pub fn lines(items: impl IntoIterator<Item: std::fmt::Display>) -> String {
    items.into_iter().map(|item| format!("{item}\n")).collect()
}

pub fn dead_letters(scratch: &Scratch) -> Vec<Value> {
    scratch.read("dead.ndjson").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Refuses whatever holds a payload that begins with `bad`, as a topic's schema would.
pub fn schema(call: &Call) -> Option<Fault> {
    let messages = call.messages.iter().map(|message| &message.data);
    let mut payloads = messages.chain(call.task.iter().map(|task| &task.body));
    payloads
        .any(|data| data.starts_with(b"bad"))
        .then(|| Fault::refuse(Code::InvalidArgument, "Not in the schema."))
}

pub fn outage(call: &Call) -> Option<Fault> {
    call.method.delivers().then(|| Code::Unavailable.into())
}

/// Waits until `count` calls have carried messages or tasks.
pub async fn deliveries(emulator: &Emulator, count: usize) {
    let made = || emulator.calls().iter().filter(|call| call.method.delivers()).count();
    emulator.wait_for(|_| made() >= count).await.unwrap();
}

/// Asserts that each config is refused at load, with a text and the line.
pub async fn assert_refused(cases: impl IntoIterator<Item = (String, &str)>) {
    for (config, named) in cases {
        Scratch::new(&config).run("").await.assert(78, &[named, "pipeline.toml:"]);
    }
}
