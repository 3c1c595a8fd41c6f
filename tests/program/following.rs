//! The `file` source under slow rotations, odd files, shortages and reloads.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::{FileExt, symlink},
    time::Duration,
};

use rustix::process::Signal;
use vector_gcp_emulator::{Emulator, Fault};

use crate::{
    client::{client_of, gzip},
    metrics::{EXPORTER, Page},
    pipelines::emulator,
    reloads::reload,
    support::{PROGRAM, Process, Scratch, published, pubsub_sink, repository},
};

const CONSOLE: &str = "[sinks.out]\ntype = 'console'\ninputs = ['logs']\nencoding.codec = 'text'\n";

/// A sink that soon takes no more, so that an outage leaves lines unread.
const SMALL: &str = "encoding.codec = 'text'\nordering_key = 'all'\nmax_in_flight_messages = 500
    request.timeout_secs = 1\nrequest.retry_max_duration_secs = 0.01";

fn source(include: &str, more: &str) -> String {
    format!(
        "[sources.logs]\ntype = 'file'\ninclude = ['{include}']\nglob_minimum_cooldown_ms = 50\n{more}\n"
    )
}

fn to_console(include: &str, more: &str) -> Scratch {
    Scratch::new(&(source(include, more) + CONSOLE))
}

fn numbered(prefix: &str, count: usize) -> String {
    (0..count).map(|number| format!("{prefix} {number:090}\n")).collect()
}

/// All that it prints, if it is stopped once it has printed `last`.
async fn printed(mut process: Process, last: &str) -> String {
    process.prints(last).await;
    process.stop(Signal::TERM).await.assert(0, &[]).stdout.clone()
}

/// Waits until a metric of the source has this value.
async fn metric_is(process: &mut Process, name: &str, condition: impl Fn(u64) -> bool) {
    let prefix = format!("vector_{name}{{");
    let value = |page: &Page| {
        let line = page.0.lines().find(|line| line.starts_with(&prefix))?;
        line.rsplit(' ').nth(1)?.parse().ok()
    };
    let client = client_of(process, "page").await;
    Page::when(&client, name, |page| value(page).is_some_and(&condition)).await;
}

async fn arrive(emulator: &Emulator, count: usize) {
    emulator.wait_for(|counters| counters.messages >= count as u64).await.unwrap();
}

#[tokio::test]
async fn a_slow_copy_or_compression_sends_nothing_again() {
    let scratch = to_console("*.log*", "");
    scratch.write("copied.log", "c1\nc2\n");
    let mut process = scratch.start();
    process.prints("c2\n").await;
    scratch.write("packed.log", "p1\np2\n");
    process.prints("p2\n").await;
    fs::copy(scratch.path("copied.log"), scratch.path("copied.log.1")).unwrap();
    scratch.write("packed.log.1.gz", gzip(b"p1\np2\n"));
    scratch.append("copied.log", "c3\n");
    process.prints("c3\n").await;
    // The delay is the input: whatever it is, the outcome must be the same.
    tokio::time::sleep(Duration::from_secs(4)).await;
    fs::remove_file(scratch.path("packed.log")).unwrap();
    scratch.write("copied.log", "c4\n");
    assert_eq!(printed(process, "c4\n").await, "c1\nc2\np1\np2\nc3\nc4\n");
    scratch.append("copied.log", "c5\n");
    assert_eq!(printed(scratch.start(), "c5\n").await, "c5\n");
}

#[tokio::test]
async fn a_writer_is_heard_after_its_file_is_compressed_and_deleted() {
    let scratch = to_console("app.log*", "");
    let mut writer = File::create(scratch.path("app.log")).unwrap();
    writer.write_all(b"1\n2\n").unwrap();
    let mut process = scratch.start();
    process.prints("2\n").await;
    scratch.write("app.log.1.gz", gzip(b"1\n2\n"));
    fs::remove_file(scratch.path("app.log")).unwrap();
    scratch.write("app.log", "new\n");
    process.prints("new\n").await;
    writer.write_all(b"late\n").unwrap();
    assert_eq!(printed(process, "late\n").await, "1\n2\nnew\nlate\n");
}

#[tokio::test]
async fn unread_lines_of_a_deleted_file_are_sent_though_a_new_one_has_its_header() {
    let scratch = to_console("app.log", "");
    scratch.write("app.log", "h1\nh2\nh3\n");
    let mut process = scratch.start();
    process.prints("h3\n").await;
    process.signal(Signal::STOP);
    scratch.append("app.log", "unread\n");
    fs::remove_file(scratch.path("app.log")).unwrap();
    scratch.write("app.log", "h1\nh2\nh3\na longer new line\n");
    process.signal(Signal::CONT);
    let expected = "h1\nh2\nh3\nunread\nh1\nh2\nh3\na longer new line\n";
    assert_eq!(printed(process, "new line\n").await, expected);
}

#[tokio::test]
async fn archives_come_in_the_order_of_their_lines_and_never_as_junk() {
    let scratch = to_console("app.log*", "");
    scratch.write("app.log.1", "four\n");
    scratch.write("app.log", "five\n");
    scratch.write("app.log.2.gz", gzip(b"three\n"));
    fs::copy(repository("tests/fixtures/two-lines.xz"), scratch.path("app.log.3.xz")).unwrap();
    assert_eq!(printed(scratch.start(), "five\n").await, "one\ntwo\nthree\nfour\nfive\n");
}

#[tokio::test]
async fn an_excluded_file_is_left_out_however_it_is_spelt() {
    for exclude in ["./l/private.log", "l/{private,other}.log", "ABSOLUTE/l/private.log"] {
        let scratch = Scratch::new("");
        let exclude = exclude.replace("ABSOLUTE", scratch.path("").to_str().unwrap());
        scratch.configure(&(source("./l/*.log", &format!("exclude = ['{exclude}']")) + CONSOLE));
        fs::create_dir(scratch.path("l")).unwrap();
        scratch.write("l/private.log", "secret\n");
        scratch.write("l/public.log", "public\n");
        let mut process = scratch.start();
        process.logs("files that match `include`: 1").await;
        assert_eq!(printed(process, "public\n").await, "public\n");
    }
}

#[tokio::test]
async fn a_file_whose_size_comes_before_its_bytes_is_read_as_they_arrive() {
    let scratch = to_console("app.log", "");
    let file = File::create(scratch.path("app.log")).unwrap();
    file.set_len(1 << 20).unwrap();
    let mut process = scratch.start();
    for (offset, line) in [(0, "one\n"), (4, "two\n")] {
        file.write_all_at(line.as_bytes(), offset).unwrap();
        process.prints(line).await;
    }
    file.write_all_at(b"four\n", 14).unwrap();
    file.write_all_at(b"three\n", 8).unwrap();
    assert_eq!(printed(process, "four\n").await, "one\ntwo\nthree\nfour\n");
}

#[tokio::test]
async fn links_back_to_the_root_of_a_glob_are_not_followed_round() {
    let scratch = to_console("l/**/*.log", "");
    fs::create_dir_all(scratch.path("l/deep")).unwrap();
    symlink(".", scratch.path("l/one")).unwrap();
    symlink("..", scratch.path("l/deep/other")).unwrap();
    scratch.write("l/deep/app.log", "once\n");
    assert_eq!(printed(scratch.start(), "once\n").await, "once\n");
}

#[tokio::test]
async fn files_deleted_in_an_outage_are_held_if_the_limit_allows_and_reported_if_not() {
    for limit in [4096, 1024] {
        let emulator = emulator().await;
        emulator.set_faults(|call| call.method.delivers().then_some(Fault::Hang));
        let sink = pubsub_sink(&emulator, "logs", SMALL);
        let scratch = Scratch::new(&(source("*.log", "") + EXPORTER + &sink));
        let (files, lines) = (700, 100);
        let mut bytes = 0;
        for file in 0..files {
            let text = numbered(&format!("{file:03}"), lines);
            bytes += text.len() as u64;
            scratch.write(&format!("{file}.log"), text);
        }
        let script = format!("ulimit -n {limit} && exec \"$0\" -c pipeline.toml");
        let mut process =
            Process::spawn(&mut scratch.command("/bin/sh", &["-c", &script, PROGRAM]));
        metric_is(&mut process, "source_lag_bytes", |lag| lag == bytes).await;
        (0..files).for_each(|file| fs::remove_file(scratch.path(&format!("{file}.log"))).unwrap());
        emulator.clear_faults();
        metric_is(&mut process, "source_lag_bytes", |lag| lag == 0).await;
        let arrived: usize = published(&emulator).iter().map(|line| line.len() + 1).sum();
        if limit == 4096 {
            assert_eq!(arrived as u64, bytes);
        } else {
            process.logs(".log are lost").await;
            metric_is(&mut process, "source_lost_bytes_total", |lost| {
                lost + arrived as u64 == bytes
            })
            .await;
        }
    }
}

#[tokio::test]
async fn new_files_are_found_among_twenty_thousand() {
    let scratch =
        Scratch::new(&format!("[sources.logs]\ntype = 'file'\ninclude = ['l/*.log']\n{CONSOLE}"));
    fs::create_dir(scratch.path("l")).unwrap();
    let write = |file| scratch.write(&format!("l/{file}.log"), format!("line of {file}\n"));
    (0..20_000).for_each(write);
    let process = scratch.start();
    let mut pace = tokio::time::interval(Duration::from_millis(5));
    for file in 20_000..21_000 {
        pace.tick().await;
        write(file);
    }
    assert_eq!(printed(process, "line of 20999\n").await.lines().count(), 21_000);
}

#[tokio::test]
async fn unfinished_lines_cost_no_memory() {
    let scratch = to_console("*.log", "");
    for file in 0..10 {
        scratch.write(&format!("{file}.log"), "x".repeat(30 << 20));
    }
    scratch.write("10.log", "last\n");
    let mut process = scratch.start();
    process.prints("last\n").await;
    process.assert_peak_memory_below(150);
}

#[tokio::test]
async fn what_a_filter_drops_in_an_outage_costs_no_memory() {
    let emulator = emulator().await;
    emulator.set_faults(|call| call.method.delivers().then_some(Fault::Hang));
    let filter = "[transforms.few]\ntype = 'filter'\ninputs = ['logs']
        condition = 'starts_with(string!(.message), \"keep\")'\n";
    let sink = pubsub_sink(&emulator, "few", "encoding.codec = 'text'");
    let scratch = Scratch::new(&(source("app.log", "") + EXPORTER + filter + &sink));
    let block = format!("keep\n{}", format!("{}\n", "x".repeat(999)).repeat(250));
    scratch.write("app.log", block.repeat(1000));
    let mut process = scratch.start();
    metric_is(&mut process, "sink_in_flight_records", |held| held == 1000).await;
    process.assert_peak_memory_below(150);
}

/// Leaves a file partly read in an outage, takes it away, and replaces its source, and then
/// both source and sink.
async fn survives_a_reload(take_away: impl Fn(&Scratch)) {
    let (stuck, healthy) = (emulator().await, emulator().await);
    stuck.set_faults(|call| call.method.delivers().then_some(Fault::Hang));
    let config =
        |emulator, more| source("app.log", more) + EXPORTER + &pubsub_sink(emulator, "logs", SMALL);
    let (scratch, text) = (Scratch::new(&config(&stuck, "")), numbered("old", 60_000));
    scratch.write("app.log", &text);
    let mut process = scratch.start();
    metric_is(&mut process, "sink_in_flight_records", |held| held > 0).await;
    take_away(&scratch);
    scratch.write("app.log", "new\n");
    reload(&mut process, &scratch, &config(&stuck, "file_key = 'path'"), 1).await;
    reload(&mut process, &scratch, &config(&healthy, "file_key = 'name'"), 2).await;
    arrive(&healthy, 60_001).await;
    process.stop(Signal::TERM).await.assert(0, &[]);
    assert!(published(&healthy).iter().map(String::as_str).eq(text.lines().chain(["new"])));
}

#[tokio::test]
async fn a_file_moved_to_another_directory_survives_a_reload() {
    survives_a_reload(|scratch| {
        fs::create_dir(scratch.path("old")).unwrap();
        fs::rename(scratch.path("app.log"), scratch.path("old/app.log.1")).unwrap();
    })
    .await;
}

#[tokio::test]
async fn a_deleted_file_survives_a_reload_in_an_outage() {
    survives_a_reload(|scratch| fs::remove_file(scratch.path("app.log")).unwrap()).await;
}
