//! The `internal_logs` source.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::Scratch;

/// Logs each line of standard input.
const TALKER: &str = "[sources.in]\ntype = 'stdin'\n\
    [transforms.talk]\ntype = 'remap'\ninputs = ['in']\n\
    source = 'log(string!(.message) + \" SECRET[s.key]\", \"warn\", rate_limit_secs: 0)'\n\
    [sinks.rest]\ntype = 'file'\ninputs = ['talk']\npath = 'rest'\nencoding.codec = 'text'\n\
    [secret.s]\ntype = 'directory'\npath = '.'\n";

fn scratch(config: &str) -> Scratch {
    let scratch = Scratch::new(&format!("{TALKER}{config}"));
    scratch.write("key", "hunter2-hunter2");
    scratch
}

#[tokio::test]
async fn a_line_has_vectors_fields_and_no_secret() {
    let scratch = scratch(
        "[sources.log]\ntype = 'internal_logs'\n\
         [sinks.out]\ntype = 'console'\ninputs = ['log']\nencoding.codec = 'json'",
    );
    let mut process = scratch.start();
    let pid = process.id();
    process.feed("hello\n").await;
    process.prints("hello").await;
    let ended = process.stop(Signal::TERM).await;
    let line = ended.assert(0, &[]).stdout.lines().find(|line| line.contains("hello")).unwrap();
    let event: Value = serde_json::from_str(line).unwrap();
    let expected = json!({
        "/message": "hello SECRET[s.key]",
        "/host": "testhost",
        "/pid": pid,
        "/source_type": "internal_logs",
        "/metadata/kind": "event",
        "/metadata/level": "WARN",
        "/vector": {"component_id": "talk", "component_kind": "transform", "component_type": "remap"},
    });
    for (path, value) in expected.as_object().unwrap() {
        assert_eq!(event.pointer(path), Some(value), "{line}");
    }
    assert!(event["timestamp"].is_string() && event["metadata"]["target"].is_string());
}

#[tokio::test]
async fn what_its_events_cause_comes_back_through_no_such_source() {
    let branch = |id| {
        format!(
            "[sources.{id}]\ntype = 'internal_logs'\n\
             [transforms.{id}_echo]\ntype = 'remap'\ninputs = ['{id}']\n\
             source = 'log(\"echo\", rate_limit_secs: 0)'\n"
        )
    };
    let sink = "[sinks.out]\ntype = 'console'\ninputs = ['*_echo']\nencoding.codec = 'text'";
    let scratch = scratch(&format!("{}{}{sink}", branch("a"), branch("b")));
    let mut process = scratch.start();
    for word in ["first", "second"] {
        process.feed(format!("{word}\n")).await;
        process.prints(word).await;
    }
    let ended = process.stop(Signal::TERM).await;
    let printed = &ended.assert(0, &["echo"]).stdout;
    assert!(printed.lines().all(|line| line != "echo"), "{printed}");
    assert_eq!(printed.matches("first").count(), 2);
}
