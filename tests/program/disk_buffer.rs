//! A disk buffer, from one run to the next.

use std::{collections::BTreeSet, fs, os::unix::fs::PermissionsExt, path::PathBuf};

use rustix::process::Signal;
use vector_gcp_emulator::{Emulator, Fault};

use crate::{
    pipelines::{
        DEAD_LETTERS, TEXT_IN, dead_letters, deliveries, emulator, lines, numbers, outage, schema,
        to_pubsub, to_tasks,
    },
    support::{Scratch, TOPIC, published},
};

const DISK: &str = "buffer.type = 'disk'\nbuffer.max_size = 1048576";

fn buffered(emulator: &Emulator, more: &str) -> String {
    to_pubsub(TEXT_IN, emulator, &format!("{DISK}\nrequest.retry_max_duration_secs = 0.01\n{more}"))
}

fn files(scratch: &Scratch) -> Vec<PathBuf> {
    let directory = fs::read_dir(scratch.path("buffer/gcp/out")).unwrap();
    directory.map(|entry| entry.unwrap().path()).collect()
}

/// Leaves each input in the buffer as an entry of its own.
async fn strand(scratch: &Scratch, emulator: &Emulator, inputs: &[&str]) {
    emulator.set_faults(|_| Some(Fault::Hang));
    let mut process = scratch.start();
    for (before, input) in inputs.iter().enumerate() {
        process.feed(input).await;
        deliveries(emulator, before + 1).await;
    }
    process.stop(Signal::KILL).await;
    emulator.clear_faults();
}

#[tokio::test]
async fn a_backlog_outlives_sigterm_in_private_files_and_is_sent_once_ahead_of_new_events() {
    let emulator = emulator().await;
    emulator.set_faults(outage);
    let scratch = Scratch::new(&buffered(&emulator, "ordering_key = 'k'"));
    let mut process = scratch.start();
    process.feed(lines(0..500)).await;
    deliveries(&emulator, 1).await;
    process.stop(Signal::TERM).await.assert(0, &["500 events stay in the disk buffer"]);
    for path in files(&scratch).into_iter().chain([scratch.path("buffer/gcp/out")]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }

    emulator.clear_faults();
    scratch.run(lines(500..1000)).await.assert(0, &[]);
    scratch.run("").await.assert(0, &[]);
    assert_eq!(published(&emulator), numbers(0..1000));
}

#[tokio::test]
async fn correcting_a_typo_in_the_topic_frees_the_backlog() {
    let emulator = emulator().await;
    let config = buffered(&emulator, "create_disposition = 'create_never'");
    let scratch = Scratch::new(&config.replace("'logs'", "'lgos'").replace("'demo'", "'dmeo'"));
    scratch.run("a\n").await.assert(1, &["dmeo/topics/lgos", "1 events stay"]);
    scratch.configure(&config);
    scratch.run("").await.assert(0, &[]);
    assert_eq!(emulator.messages_in(TOPIC)[0].text(), "a");
}

#[tokio::test]
async fn a_rejected_event_stays_until_a_policy_takes_it() {
    let emulator = emulator().await;
    emulator.set_faults(schema);
    let scratch = Scratch::new(&buffered(&emulator, "ordering_key = 'k'\non_failure = 'fail'"));
    scratch.run("bad\nb\n").await.assert(1, &["stays there", "on_failure"]);
    assert_eq!(emulator.counters().messages, 0);
    scratch.configure(&buffered(&emulator, &format!("ordering_key = 'k'\n{DEAD_LETTERS}")));
    scratch.run("").await.assert(0, &[]);
    assert_eq!((published(&emulator), dead_letters(&scratch).len()), (vec!["b".into()], 1));
}

#[tokio::test]
async fn damage_is_reported_with_its_cost_and_the_rest_is_delivered() {
    let emulator = emulator().await;
    let scratch = Scratch::new(&buffered(&emulator, ""));
    strand(&scratch, &emulator, &["first\n", "second\nsecond\n", "third\n"]).await;
    for path in files(&scratch) {
        let mut bytes = fs::read(&path).unwrap();
        if let Some(at) = memchr::memmem::find(&bytes, b"second") {
            bytes[at] ^= 1;
            fs::write(path, bytes).unwrap();
        }
    }
    scratch.run("").await.assert(0, &["disk buffer damage", "2 records"]);
    assert_eq!(published(&emulator), ["first", "third"]);
}

#[tokio::test]
async fn a_buffered_task_holds_no_fixed_header_and_is_sent_with_the_present_one() {
    let emulator = emulator().await;
    let options =
        format!("{DISK}\nhttp.url = 'https://worker.test/'\nhttp.headers.X-Key = 'hunter2'");
    let config = to_tasks(emulator.address(), &options);
    let scratch = Scratch::new(&config);
    strand(&scratch, &emulator, &["{\"message\":\"a\"}\n"]).await;
    for path in files(&scratch) {
        assert_eq!(memchr::memmem::find(&fs::read(path).unwrap(), b"hunter2"), None);
    }
    scratch.configure(&config.replace("hunter2", "rotated"));
    scratch.run("").await.assert(0, &[]);
    assert_eq!(emulator.tasks()[0].header("x-key"), Some("rotated"));
}

#[tokio::test]
async fn a_full_buffer_blocks_or_drops_the_newest_as_told() {
    let input: Vec<_> = (0..8000).map(|number| format!("{number:01000}")).collect();
    for when_full in ["block", "drop_newest"] {
        let emulator = emulator().await;
        emulator.set_faults(outage);
        let scratch = Scratch::new(&buffered(
            &emulator,
            &format!("ordering_key = 'k'\nbuffer.when_full = '{when_full}'"),
        ));
        let mut process = scratch.start();
        let recovery = async {
            deliveries(&emulator, 20).await;
            let sizes = files(&scratch).into_iter().map(|path| path.metadata().unwrap().len());
            assert!(sizes.sum::<u64>() <= 1 << 20);
            emulator.clear_faults();
        };
        if when_full == "block" {
            tokio::join!(process.feed(lines(&input)), recovery);
        } else {
            process.feed(lines(&input)).await;
            recovery.await;
        }
        process.finish().await.assert(0, &[]);
        let stored = published(&emulator);
        assert!(stored.is_sorted_by(|a, b| a < b) && stored[0] == input[0]);
        assert_eq!(stored.len() == input.len(), when_full == "block");
    }
}

#[tokio::test]
async fn starting_over_vectors_own_buffer_is_refused_until_it_is_drained() {
    let emulator = emulator().await;
    let scratch = Scratch::new(&buffered(&emulator, ""));
    fs::create_dir_all(scratch.path("buffer/v2/out")).unwrap();
    scratch.write("buffer/v2/out/buffer-data-0.dat", "records");
    for (last_read, code) in [(2, 78), (3, 0)] {
        scratch.write("buffer/v2/out/buffer.db", [4, 0, last_read].map(u64::to_le_bytes).concat());
        let ended = scratch.run("").await;
        assert_eq!(ended.assert(code, &[]).stderr.contains("move that directory away"), code == 78);
    }
}

#[tokio::test]
async fn a_full_buffer_goes_on_sending_until_a_reload_has_stored_all_that_was_read() {
    let emulator = emulator().await;
    emulator.set_faults(|_| Some(Fault::Delay(std::time::Duration::from_millis(100))));
    let scratch = Scratch::new(&buffered(&emulator, "max_in_flight_messages = 10"));
    let input: Vec<_> = (0..1800).map(|number| format!("{number:01000}")).collect();
    let mut process = scratch.start();
    process.feed(lines(&input)).await;
    process.signal(Signal::HUP);
    process.logs("reloaded").await;
    emulator.clear_faults();
    process.finish().await.assert(0, &[]);
    assert_eq!(BTreeSet::from_iter(published(&emulator)), BTreeSet::from_iter(input));
}

#[tokio::test]
async fn the_backlog_of_a_renamed_sink_is_reported_with_the_way_to_send_it() {
    let emulator = emulator().await;
    let scratch = Scratch::new(&buffered(&emulator, ""));
    strand(&scratch, &emulator, &["a\nb\n"]).await;
    scratch.configure(&buffered(&emulator, "").replace("sinks.out", "sinks.renamed"));
    let advice = ["2 events wait in", "the id `out`"];
    scratch.run("").await.assert(0, &advice);
    let validated = scratch.spawn(&["validate", "pipeline.toml"]).finish().await;
    assert!(advice.iter().all(|text| validated.assert(0, &[]).stdout.contains(text)));
    scratch.spawn(&["validate", "--deny-warnings", "pipeline.toml"]).finish().await.assert(78, &[]);
}

#[tokio::test]
async fn removing_the_buffer_from_the_config_keeps_its_backlog_and_says_so() {
    let emulator = emulator().await;
    let scratch = Scratch::new(&buffered(&emulator, ""));
    strand(&scratch, &emulator, &["a\nb\n"]).await;
    scratch.configure(&to_pubsub(TEXT_IN, &emulator, ""));
    scratch.run("").await.assert(0, &["2 events wait in"]);
    scratch.configure(&buffered(&emulator, ""));
    scratch.run("").await.assert(0, &[]);
    assert_eq!(published(&emulator), ["a", "b"]);
}
