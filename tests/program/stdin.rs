//! The `stdin` source at a stop, and on very large lines.

use rustix::process::Signal;

use crate::{
    pipelines::{JSON_IN, TEXT_IN},
    support::{PROGRAM, Process, Scratch},
};

fn to_console(source: &str, codec: &str) -> Scratch {
    Scratch::new(&format!(
        "{source}\n[sinks.out]\ntype = 'console'\ninputs = ['in']\nencoding.codec = '{codec}'"
    ))
}

#[tokio::test]
async fn a_stop_delivers_what_an_idle_writer_left_unterminated() {
    // More than a pipe holds, so that it is being read when the signal comes.
    let input = format!("a\n{}", "b".repeat(1 << 20));
    for framing in ["", "framing.method = 'bytes'"] {
        let scratch = to_console(&format!("{TEXT_IN}{framing}"), "text");
        let mut process = scratch.start();
        process.feed(&input).await;
        let ended = process.stop(Signal::TERM).await;
        assert!(ended.assert(0, &[]).stdout == format!("{input}\n"), "{}", ended.stderr);
    }
}

#[tokio::test]
async fn a_stop_in_mid_stream_sends_whole_lines_and_names_the_last() {
    let scratch = to_console(TEXT_IN, "text");
    // Far more than is read before the stop.
    let line = "x".repeat(100);
    scratch.write("input", format!("{line}\n").repeat(1_000_000));
    let script = "exec \"$0\" -c pipeline.toml < input";
    let mut process = Process::spawn(&mut scratch.command("/bin/sh", &["-c", script, PROGRAM]));
    process.prints("\n").await;
    let ended = process.stop(Signal::TERM).await;
    let place =
        format!("stopped reading standard input after line {}", ended.stdout.lines().count());
    assert!(ended.assert(0, &[&place]).stdout.lines().all(|sent| sent == line));
}

#[tokio::test]
async fn a_large_array_is_delivered_in_little_memory() {
    let scratch = to_console(JSON_IN, "json");
    let mut process = scratch.start();
    process.feed("{}\n").await;
    process.prints("\n").await;
    let idle = process.peak_memory();
    process.feed(format!("[{}{{\"last\":1}}]\n", "{},".repeat(500_000))).await;
    process.prints("last").await;
    process.assert_peak_memory_below(idle + 40);
    assert_eq!(process.finish().await.assert(0, &[]).stdout.lines().count(), 500_002);
}

#[tokio::test]
async fn a_large_array_with_a_fault_is_one_bad_line_and_gives_no_event() {
    let objects = "{\"message\":0},".repeat(20_000);
    let input = format!("[{objects}1,{objects}1]\n{{\"message\":\"next\"}}\n");
    let ended = to_console(JSON_IN, "text").run(input).await;
    assert_eq!(ended.assert(1, &["line 1 is", "1 of the input's lines"]).stdout, "next\n");
}
