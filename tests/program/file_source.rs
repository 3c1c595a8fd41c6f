//! The `file` source, from its config to the sink and across restarts.

use std::{fs, os::unix::fs::symlink};

use rustix::process::Signal;
use serde_json::{Value, json};
use vector_gcp_emulator::{Emulator, Fault};

use crate::support::{PROGRAM, Process, Scratch, TOPIC, published, pubsub_sink, repository};

fn source(more: &str) -> String {
    format!("[sources.logs]\ntype = 'file'\ninclude = ['*.log']\n{more}\n")
}

fn to_console(more: &str, codec: &str) -> String {
    source(more)
        + &format!("[sinks.out]\ntype = 'console'\ninputs = ['logs']\nencoding.codec = '{codec}'")
}

/// What a run prints, if it is stopped once it has printed `last`.
async fn run_until(scratch: &Scratch, last: &str) -> String {
    let mut process = scratch.start();
    process.prints(last).await;
    process.stop(Signal::TERM).await.assert(0, &[]).stdout.clone()
}

async fn to_pubsub(more: &str) -> (Emulator, Scratch) {
    let emulator = Emulator::builder().topic(TOPIC).start().await.unwrap();
    let sink = pubsub_sink(&emulator, "logs", &format!("encoding.codec = 'text'\n{more}"));
    (emulator, Scratch::new(&(source("") + &sink)))
}

#[tokio::test]
async fn events_have_the_fields_of_vector() {
    let scratch = Scratch::new(&to_console("offset_key = 'at.offset'", "json"));
    scratch.write("app.log", "one\ntwo\n");
    let printed = run_until(&scratch, "two").await;
    let mut event: Value = serde_json::from_str(printed.lines().nth(1).unwrap()).unwrap();
    assert!(event.as_object_mut().unwrap().remove("timestamp").is_some());
    let expected = json!({ "at": { "offset": 4 }, "file": "app.log", "host": "testhost", "message": "two", "source_type": "file" });
    assert_eq!(event, expected);
}

#[tokio::test]
async fn switching_from_vector_neither_resends_nor_skips() {
    let scratch = Scratch::new(&to_console("read_from = 'end'", "text"));
    let golden = |name| fs::read(repository("tests/vector-golden/checkpoint").join(name)).unwrap();
    fs::create_dir(scratch.path("logs")).unwrap();
    scratch.write("logs/checkpoints.json", golden("checkpoints.json"));
    scratch.write("app.log", golden("app.log"));
    for line in ["during the switch\n", "during a restart\n"] {
        scratch.append("app.log", line);
        assert_eq!(run_until(&scratch, line).await, line);
    }
    assert_eq!(scratch.read("logs/checkpoints.json").as_bytes(), golden("checkpoints.json"));
}

#[tokio::test]
async fn corrupt_checkpoints_are_an_error_whose_way_out_works() {
    for name in ["logs/checkpoints.json", "logs/positions.json"] {
        let scratch = Scratch::new(&to_console("", "text"));
        fs::create_dir(scratch.path("logs")).unwrap();
        scratch.write(name, "{\"version\":");
        scratch.write("app.log", "one\n");
        scratch.start().exit().await.assert(78, &[name, "damaged", "`ignore_checkpoints`"]);
        scratch.configure(&to_console("ignore_checkpoints = true", "text"));
        assert_eq!(run_until(&scratch, "one\n").await, "one\n");
    }
}

#[tokio::test]
async fn a_second_process_is_refused_and_a_reload_sends_nothing_again() {
    let scratch = Scratch::new(&to_console("ignore_checkpoints = true", "text"));
    scratch.write("app.log", "one\n");
    let mut first = scratch.start();
    first.prints("one\n").await;
    scratch.start().exit().await.assert(78, &["another vector-gcp process"]);
    first.signal(Signal::HUP);
    first.logs("reloaded").await;
    scratch.append("app.log", "two\n");
    assert_eq!(first.prints("two\n").await, "one\ntwo\n");
}

#[tokio::test]
async fn a_failed_line_is_named_and_is_where_the_next_run_begins() {
    let (emulator, scratch) = to_pubsub("ordering_key = 'all'\non_failure = 'fail'").await;
    scratch.write("app.log", "one\n\n");
    let process = scratch.start();
    emulator.wait_for(|counters| counters.messages == 1).await.unwrap();
    process.stop(Signal::TERM).await.assert(0, &[]);

    scratch.append("app.log", format!("three\n{}\nfive\n", "x".repeat(11 << 20)));
    for _ in 0..2 {
        scratch.start().exit().await.assert(1, &["line 4 of app.log", "bytes", "`on_failure`"]);
        assert_eq!(published(&emulator), ["one", "three"]);
    }
}

#[tokio::test]
async fn a_file_rotated_out_of_the_glob_during_an_outage_survives_a_crash() {
    let (emulator, scratch) = to_pubsub("ordering_key = 'all'").await;
    emulator.set_faults(|_| Some(Fault::Hang));
    scratch.write("app.log", "one\n");
    let process = scratch.start();
    crate::support::within_patience("a checkpoint", async {
        while !scratch.path("logs/positions.json").exists() {
            tokio::task::yield_now().await;
        }
    })
    .await;
    scratch.append("app.log", "two\n");
    fs::rename(scratch.path("app.log"), scratch.path("app.log.1")).unwrap();
    scratch.write("app.log", "three\n");
    process.stop(Signal::KILL).await;

    emulator.clear_faults();
    let _process = scratch.start();
    emulator.wait_for(|counters| counters.messages >= 3).await.unwrap();
    assert_eq!(published(&emulator), ["one", "two", "three"]);
}

#[tokio::test]
async fn a_deleted_file_is_read_to_its_end_before_the_program_stops() {
    let scratch = Scratch::new(&to_console("", "text"));
    scratch.write("app.log", "one\n");
    let mut process = scratch.start();
    process.prints("one\n").await;
    scratch.append("app.log", "two");
    fs::remove_file(scratch.path("app.log")).unwrap();
    assert_eq!(process.stop(Signal::TERM).await.assert(0, &[]).stdout, "one\ntwo\n");
}

#[tokio::test]
async fn files_that_cannot_be_read_are_named_and_the_others_are_delivered() {
    let scratch = Scratch::new(&to_console("max_line_bytes = 10", "text"));
    scratch.write("zip.log", b"PK\x03\x04\n");
    scratch.write("broken.log", b"\x1f\x8b is not gzip\n");
    symlink("nowhere", scratch.path("dangling.log")).unwrap();
    symlink("loop.log", scratch.path("loop.log")).unwrap();
    scratch.write("good.log", "much too long a line\ngood\n");
    let mut process = scratch.start();
    process.prints("good\n").await;
    for text in [
        "zip.log: it is in the zip format",
        "cannot read broken.log",
        "cannot read dangling.log",
        "cannot read loop.log",
        "skipped line 1 of good.log",
    ] {
        process.logs(text).await;
    }
    assert_eq!(process.stop(Signal::TERM).await.stdout, "good\n");
}

#[tokio::test]
async fn mistaken_options_are_refused_at_load() {
    for (option, message) in [
        ("encoding.charset = 'klingon'", "`klingon` is not a known character set"),
        ("line_delimiter = ''", "at least one character"),
        ("exclude = ['a[']", "unclosed"),
        ("start_at_beginning = true", "`ignore_checkpoints = true`"),
    ] {
        Scratch::new(&to_console(option, "text")).start().exit().await.assert(78, &[message]);
    }
}

#[tokio::test]
async fn a_trial_removes_no_file_and_moves_no_checkpoint() {
    let scratch = Scratch::new(&to_console("remove_after_secs = 0", "text"));
    scratch.write("app.log", "one\n");
    let mut trial = scratch.spawn(&["--emulate", "-c", "pipeline.toml"]);
    trial.prints("one\n").await;
    scratch.write("later.log", "two\n");
    trial.prints("two\n").await;
    trial.stop(Signal::TERM).await.assert(0, &[]);
    assert!(scratch.path("app.log").exists() && !scratch.path("logs").exists());
}

#[tokio::test]
async fn a_thousand_files_are_followed_with_few_descriptors() {
    let (emulator, scratch) = to_pubsub("").await;
    let write = |round| {
        (0..1000)
            .for_each(|file| scratch.append(&format!("f{file}.log"), format!("{round} {file}\n")))
    };
    write(1);
    let script = ["-c", "ulimit -n 128 && exec \"$0\" -c pipeline.toml", PROGRAM];
    let process = Process::spawn(&mut scratch.command("/bin/sh", &script));
    emulator.wait_for(|counters| counters.messages >= 1000).await.unwrap();
    write(2);
    for file in 0..1000 {
        fs::rename(scratch.path(&format!("f{file}.log")), scratch.path(&format!("f{file}.log.1")))
            .unwrap();
    }
    emulator.wait_for(|counters| counters.messages >= 2000).await.unwrap();
    process.stop(Signal::TERM).await.assert(0, &[]);
    assert_eq!(emulator.counters().messages, 2000);
}

#[tokio::test]
async fn a_line_over_the_limit_fails_the_exit_status_but_not_a_reload() {
    let scratch = Scratch::new(&to_console("", "text"));
    scratch.write("app.log", "x".repeat(101 << 20));
    scratch.append("app.log", "\nbefore\n");
    let mut process = scratch.start();
    process.prints("before").await;
    process.signal(Signal::HUP);
    process.logs("reloaded the config").await;
    scratch.append("app.log", "after\n");
    process.prints("after").await;
    process.stop(Signal::TERM).await.assert(1, &["the first being line 1 of app.log"]);
}
