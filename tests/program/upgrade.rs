//! What release 0.1.0 stored opens whole, under the config that stored it.

use std::{fs, path::Path};

use rustix::process::Signal;
use serde_json::{Value, json};
use vector_gcp_emulator::Emulator;

use crate::{
    pipelines::emulator,
    support::{Scratch, repository},
};

/// A copy of the directory that 0.1.0 left.
fn left_behind(name: &str) -> Scratch {
    fn copy(from: &Path, to: &Path) {
        fs::create_dir_all(to).unwrap();
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            match entry.path().is_dir() {
                true => copy(&entry.path(), &to.join(entry.file_name())),
                false => drop(fs::copy(entry.path(), to.join(entry.file_name())).unwrap()),
            }
        }
    }
    let scratch = Scratch::new("");
    copy(&repository("tests/fixtures/0.1.0").join(name), &scratch.path(""));
    scratch
}

fn replace(scratch: &Scratch, file: &str, old: &str, new: &str) {
    let text = scratch.read(file);
    assert!(text.contains(old), "no {old:?} in {file}");
    scratch.write(file, text.replace(old, new));
}

async fn emulator_for(scratch: &Scratch) -> Emulator {
    let emulator = emulator().await;
    replace(scratch, "pipeline.toml", "127.0.0.1:1", &emulator.address().to_string());
    emulator
}

/// By topic, and within one in the order of arrival.
fn messages(emulator: &Emulator) -> Value {
    let each = ["logs-a", "logs-b"].into_iter().flat_map(|topic| {
        let messages = emulator.messages_in(&format!("projects/demo/topics/{topic}"));
        messages
            .into_iter()
            .map(move |it| json!([topic, it.text(), it.ordering_key, it.attributes]))
    });
    each.collect()
}

/// By body, since tasks have no order.
fn tasks(emulator: &Emulator) -> Value {
    let mut tasks = emulator.tasks();
    tasks.sort_by_key(|task| task.body.clone());
    tasks.iter().map(|task| json!([task.url(), task.text(), task.header("x-user")])).collect()
}

#[tokio::test]
async fn files_are_read_on_from_their_checkpoints() {
    let scratch = left_behind("checkpoints");
    scratch.append("app.log", "app new\n");
    scratch.append("web.log", "web new\n");
    let mut process = scratch.start();
    process.prints("app new").await;
    process.prints("web new").await;
    let ended = process.stop(Signal::TERM).await;
    let mut printed: Vec<_> = ended.assert(0, &[]).stdout.lines().collect();
    printed.sort_unstable();
    assert_eq!(printed, ["app new", "web new"]);
}

#[tokio::test]
async fn the_backlog_of_each_sinks_disk_buffer_is_sent_once() {
    let scratch = left_behind("buffers");
    let emulator = emulator_for(&scratch).await;
    scratch.run("").await.assert(0, &[]);
    scratch.run("").await.assert(0, &[]);
    let expected = json!([
        ["logs-a", "one", "ann", { "level": "info" }],
        ["logs-a", "three é", "ann", {}],
        ["logs-b", "two", "", {}],
    ]);
    assert_eq!(messages(&emulator), expected);
    let expected = json!([
        ["https://worker.test/a", "one", "ann"],
        ["https://worker.test/a", "three é", "ann"],
        ["https://worker.test/b", "two", null],
    ]);
    assert_eq!(tasks(&emulator), expected);
}

#[tokio::test]
async fn dead_letters_of_each_shape_are_replayed_once_their_faults_are_mended() {
    let scratch = left_behind("letters");
    let emulator = emulator_for(&scratch).await;
    replace(&scratch, "letters-topic.ndjson", "\"google\":", "\"engine\":");
    replace(&scratch, "letters-queue.ndjson", "2999-01-01T", "2020-01-01T");
    // These show that the event's bytes, timestamp and metadata are what they were.
    let raw = "encoding = { codec = 'avro', avro.schema = '{\"type\":\"record\",\"name\":\"r\",\"fields\":[{\"name\":\"raw\",\"type\":\"bytes\"}]}' }";
    replace(&scratch, "pipeline.toml", "encoding.codec = \"text\"", raw);
    replace(&scratch, "pipeline.toml", "{{ user }}", "{{ user }}-{{ %origin }}-%Y");
    for sink in ["topic", "queue"] {
        let letters = format!("letters-{sink}.ndjson");
        let replay = scratch.spawn(&["replay", "-c", "pipeline.toml", "--sink", sink, &letters]);
        replay.finish().await.assert(0, &["2 delivered"]);
    }

    let (bytes, text) = (&b"\x04\xff\0"[..], "\u{4}\u{fffd}\0");
    let expected = json!([
        ["logs-a", "encoded", "ann", { "engine": "v", "level": "info" }],
        ["logs-b", text, "bob-meta-1999", {}],
    ]);
    assert_eq!(messages(&emulator), expected);
    let expected = json!([
        ["https://worker.test/b", text, "bob-meta-1999"],
        ["https://worker.test/a", "encoded", "ann"],
    ]);
    assert_eq!(tasks(&emulator), expected);
    assert_eq!(emulator.messages()[..].iter().filter(|it| it.data == bytes).count(), 1);
    assert_eq!(emulator.tasks().iter().filter(|it| it.body == bytes).count(), 1);
}
