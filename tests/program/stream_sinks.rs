//! `console` and `file` stop no service, over an event or over an outage.

use rustix::process::Signal;

use crate::{
    client::{client_of, http_source},
    reloads::reload,
    support::{Ended, Scratch},
};

/// Follows `in.log`, whose lines are JSON, into the sink `out`.
fn following(sink: &str) -> String {
    format!(
        "[sources.in]\ntype = 'file'\ninclude = ['in.log']
        [transforms.parsed]\ntype = 'remap'\ninputs = ['in']\nsource = '. = parse_json!(.message)'
        [sinks.out]\ninputs = ['parsed']\n{sink}\n"
    )
}

async fn held(scratch: &Scratch, action: &str) -> Ended {
    scratch.spawn(&["held", action, "-c", "pipeline.toml"]).finish().await
}

#[tokio::test]
async fn an_event_that_console_cannot_encode_is_held_until_the_config_can() {
    let config = following("type = 'console'\nencoding.codec = 'text'");
    let scratch = Scratch::new(&config);
    scratch.write("in.log", "{\"message\":\"a\"}\n{\"odd\":1}\n{\"message\":\"b\"}\n");
    let mut process = scratch.start();
    process.prints("b\n").await;
    assert_eq!(process.stop(Signal::TERM).await.assert(0, &["holding an event"]).stdout, "a\nb\n");

    let mut process = scratch.start();
    process.logs("1 events are held").await;
    held(&scratch, "retry").await.assert(1, &["1 are still held"]);
    reload(&mut process, &scratch, &config.replace("'text'", "'json'"), 1).await;
    process.logs_times("1 events are held", 2).await;
    held(&scratch, "retry").await.assert(0, &[]);
    assert_eq!(process.stop(Signal::TERM).await.assert(0, &[]).stdout, "{\"odd\":1}\n");
}

#[tokio::test]
async fn an_event_without_a_usable_path_is_held_and_replays_once_it_is_repaired() {
    let sink =
        "type = 'file'\npath = 'out/{{ to }}/log'\nencoding.codec = 'text'\non_failure = 'drop'";
    let scratch = Scratch::new(&following(sink));
    std::fs::create_dir(scratch.path("out")).unwrap();
    scratch.write("out/blocked", "");
    let lines =
        [r#"{"message":"x","to":"blocked"}"#, r#"{"to":"a"}"#, r#"{"message":"y","to":"a"}"#];
    scratch.write("in.log", lines.join("\n") + "\n");
    let mut process = scratch.start();
    process.logs("holding an event").await;
    process.stop(Signal::TERM).await.assert(0, &["dropped an event"]);

    let letters = held(&scratch, "show").await.stdout;
    scratch.write("letters", letters.replace(r#""to":"blocked""#, r#""to":"a""#));
    let replay = ["replay", "-c", "pipeline.toml", "--sink", "out", "letters"];
    scratch.spawn(&replay).finish().await.assert(0, &["1 delivered"]);
    assert_eq!(scratch.read("out/a/log"), "y\nx\n");
}

#[tokio::test]
async fn a_file_that_cannot_be_written_is_waited_for_or_corrected_by_a_reload() {
    for is_corrected in [false, true] {
        let config = following("type = 'file'\npath = 'blocked/log'\nencoding.codec = 'text'");
        let scratch = Scratch::new(&config);
        scratch.write("blocked", "");
        scratch.write("in.log", "{\"message\":\"a\"}\n");
        let mut process = scratch.start();
        process.logs("cannot write to blocked/log").await;
        if is_corrected {
            reload(&mut process, &scratch, &config.replace("blocked/", "open/"), 1).await;
        } else {
            std::fs::remove_file(scratch.path("blocked")).unwrap();
        }
        process.stop(Signal::TERM).await.assert(0, &[]);
        assert_eq!(scratch.read(if is_corrected { "open/log" } else { "blocked/log" }), "a\n");
    }
}

#[tokio::test]
async fn a_sender_is_told_to_retry_while_a_file_cannot_be_written() {
    let sink = "[sinks.out]\ntype = 'file'\ninputs = ['in']\npath = 'blocked/log'\nencoding.codec = 'text'";
    let scratch = Scratch::new(&(http_source("") + sink));
    scratch.write("blocked", "");
    let mut process = scratch.start();
    let client = client_of(&mut process, "in").await;
    client.post("refused").await.assert(503, "not available");
    std::fs::remove_file(scratch.path("blocked")).unwrap();
    client.post("taken").await.assert(200, "");
    process.stop(Signal::TERM).await.assert(0, &["writing works again"]);
    assert_eq!(scratch.read("blocked/log"), "taken\n");
}
