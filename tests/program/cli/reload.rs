//! A reload replaces the pipeline without losing an event.

use rustix::process::Signal;

use super::{STDIN, console, prefixing};
use crate::support::{Process, Scratch};

const RELOADED: &str = "reloaded the config";

/// Starts the program, and waits until it has printed the first line of `input`.
async fn start(scratch: &Scratch, flags: &[&str], input: &str) -> Process {
    let mut process = scratch.spawn(&[flags, &["-c", "pipeline.toml"]].concat());
    process.feed(input).await;
    process.prints("\n").await;
    process
}

#[tokio::test]
async fn sighup_applies_the_new_config_to_a_half_read_line() {
    let scratch = Scratch::new(&prefixing("old "));
    let mut process = start(&scratch, &[], "one\ntw").await;
    scratch.configure(&prefixing("new "));
    process.signal(Signal::HUP);
    process.logs(RELOADED).await;
    process.feed("o\nthree\n").await;
    assert_eq!(process.finish().await.assert(0, &[]).stdout, "old one\nnew two\nnew three\n");
}

#[tokio::test]
async fn a_bad_config_leaves_the_old_one_running_until_a_good_one_is_seen() {
    let scratch = Scratch::new(&prefixing("old "));
    let mut process = start(&scratch, &["--watch-config"], "one\n").await;
    scratch.configure(&prefixing("bad ").replace("remap", "remop"));
    assert!(process.logs("the old one goes on").await.contains("did you mean `remap`?"));
    process.feed("two\n").await;
    process.prints("two").await;

    scratch.configure(&prefixing("newer "));
    process.logs(RELOADED).await;
    process.feed("three\n").await;
    assert_eq!(process.finish().await.assert(0, &[]).stdout, "old one\nold two\nnewer three\n");
}

#[tokio::test]
async fn a_vrl_file_is_watched_too() {
    let remap = "[transforms.set]\ntype = 'remap'\ninputs = ['in']\nfile = 'set.vrl'\n";
    let scratch = Scratch::new(&[STDIN, remap, &console("set")].concat());
    scratch.write("set.vrl", ".message = 1");
    let mut process = start(&scratch, &["--watch-config"], "a\n").await;
    scratch.write("set.vrl", ".message = 22");
    process.logs(RELOADED).await;
    process.feed("b\n").await;
    assert_eq!(process.finish().await.assert(0, &[]).stdout, "1\n22\n");
}

#[tokio::test]
async fn a_vrl_file_for_which_a_config_was_refused_is_watched_too() {
    let scratch = Scratch::new(&prefixing(""));
    let mut process = start(&scratch, &["--watch-config"], "a\n").await;
    let remap = "[transforms.set]\ntype = 'remap'\ninputs = ['in']\nfile = 'late.vrl'\n";
    scratch.configure(&[STDIN, remap, &console("set")].concat());
    process.logs("the old one goes on").await;
    scratch.write("late.vrl", ".message = 1");
    process.logs(RELOADED).await;
    process.feed("b\n").await;
    assert_eq!(process.finish().await.assert(0, &[]).stdout, "a\n1\n");
}

#[tokio::test]
async fn a_stream_arrives_whole_and_in_order_through_many_reloads() {
    let scratch = Scratch::new(&prefixing(""));
    let mut process = start(&scratch, &[], "first\n").await;
    let input: String = (0..50_000).map(|number| format!("line {number}\n")).collect();
    for piece in input.as_bytes().chunks(30_011) {
        process.signal(Signal::HUP);
        process.feed(piece).await;
    }
    process.logs(RELOADED).await;
    assert!(process.finish().await.assert(0, &[]).stdout == format!("first\n{input}"));
}

#[tokio::test]
async fn bad_lines_keep_their_numbers_and_do_not_make_a_reload_stop_the_program() {
    let config = prefixing("").replace("'stdin'", "'stdin'\ndecoding.codec = 'json'");
    let scratch = Scratch::new(&config);
    let mut process = start(&scratch, &[], "oops\n{\"message\":\"a\"}\n").await;
    process.signal(Signal::HUP);
    process.logs(RELOADED).await;
    process.feed("oops\n{\"message\":\"b\"}\n").await;
    let ended = process.finish().await;
    assert_eq!(ended.assert(1, &["line 3 is", "2 of the input's lines"]).stdout, "a\nb\n");
}

#[tokio::test]
async fn an_empty_config_may_wait_for_a_reload() {
    // The warning shows that the empty config has been read.
    let scratch = Scratch::new("expire_metrics_secs = 1");
    let mut process = scratch.spawn(&["--allow-empty-config", "-c", "pipeline.toml"]);
    process.logs("has no effect").await;
    scratch.configure(&prefixing("late "));
    process.signal(Signal::HUP);
    process.feed("one\n").await;
    assert_eq!(process.finish().await.assert(0, &[RELOADED]).stdout, "late one\n");
}
