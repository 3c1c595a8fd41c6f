//! Where a run begins, given what the one before has left.

use std::{
    fs::{self, File},
    time::{Duration, SystemTime},
};

use serde_json::{Value, json};

use super::{Logs, NOTHING, Store, origin};

const VERSION_1: &str = include_str!("../../../../tests/fixtures/positions-v1.json");
const VECTOR: &str = include_str!("../../../../tests/vector-golden/checkpoint/checkpoints.json");
const LOG: &str = include_str!("../../../../tests/vector-golden/checkpoint/app.log");

fn line_numbers(parcel: &super::Parcel) -> Vec<u64> {
    let first = parcel.first_line;
    parcel.events.iter().map(|event| first + u64::from(event.position().line)).collect()
}

#[test]
fn the_checkpoint_moves_only_past_a_settled_prefix() {
    let logs = Logs::plain("app.log");
    let mut run = logs.start();
    let parcels = ["a\n", "b\n", "c\n"].map(|line| {
        logs.append("app.log", line);
        run.read().remove(0)
    });
    origin(&parcels[2]).delivered();
    origin(&parcels[0]).delivered();
    run.crash();
    assert_eq!(logs.run(), ["b", "c"]);
}

#[test]
fn a_failed_line_that_is_repaired_is_the_first_of_the_next_run() {
    let logs = Logs::plain("app.log");
    logs.write("app.log", "a\n\nb\nbad\nc\n");
    let mut run = logs.start();
    origin(&run.read()[0]).failed(2, 4);
    run.stop();
    logs.write("app.log", "a\n\nb\nrepaired\nc\n");
    assert_eq!(line_numbers(&logs.start().read()[0]), [4, 5]);
}

#[test]
fn read_from_end_skips_only_whole_lines_that_were_there_at_the_first_start() {
    let logs = Logs::new("*.log", json!({ "read_from": "end" }));
    logs.write("a.log", "old\nold\nbe");
    assert_eq!(logs.run(), NOTHING);
    logs.append("a.log", "gun\n");
    let mut run = logs.start();
    assert_eq!(line_numbers(&run.read()[0]), [3]);
    logs.write("b.log", "new\n");
    assert_eq!(run.deliver(), ["new"]);
}

#[test]
fn an_old_file_gives_only_what_is_added_to_it() {
    let logs = Logs::new("*.log", json!({ "ignore_older_secs": 600 }));
    logs.write("app.log", "old\n");
    let long_ago = SystemTime::now() - Duration::from_secs(3600);
    File::open(logs.path("app.log")).unwrap().set_modified(long_ago).unwrap();
    let mut run = logs.start();
    assert_eq!(run.deliver(), NOTHING);
    logs.append("app.log", "new\n");
    assert_eq!(run.deliver(), ["new"]);
}

#[test]
fn a_file_that_is_taken_out_of_the_config_is_left_alone() {
    let mut logs = Logs::plain("*.log");
    logs.write("app.log", "a\nb\n");
    logs.run();
    logs.append("app.log", "c\n");
    logs.options["exclude"] = json!(["**/app.*"]);
    assert_eq!(logs.run(), NOTHING);
    logs.options["exclude"] = json!([]);
    assert_eq!(logs.run(), ["c"]);
}

#[test]
fn a_checkpoint_of_vector_that_two_files_fit_skips_neither() {
    let logs = Logs::plain("*.log");
    logs.write("state/checkpoints.json", VECTOR);
    logs.write("a.log", LOG);
    logs.write("b.log", LOG.replace("o-110", "o-999"));
    assert_eq!(logs.run().len(), 20);
}

#[test]
fn version_1_is_read_and_still_written() {
    let logs = Logs::plain("app.log");
    logs.write("state/positions.json", VERSION_1);
    logs.write("app.log", LOG);
    assert_eq!(logs.run(), NOTHING);
    let comparable = |text: &str| {
        let mut positions: Value = serde_json::from_str(text).unwrap();
        let file = &mut positions["files"][0];
        file["path"].take();
        file["identity"].as_object_mut().unwrap().values_mut().for_each(|part| *part = Value::Null);
        positions
    };
    let written = fs::read_to_string(logs.path("state/positions.json")).unwrap();
    assert_eq!(comparable(&written), comparable(VERSION_1));
}

#[test]
fn mangled_checkpoints_are_refused_with_the_way_out_or_skip_no_new_line() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (name, sound) in [("state/positions.json", VERSION_1), ("state/checkpoints.json", VECTOR)] {
        let logs = Logs::plain("app.log");
        logs.write("app.log", format!("{LOG}new\n"));
        let mut refused = 0;
        for _ in 0..1500 {
            let mut bytes = sound.as_bytes().to_vec();
            let at = rng.usize(..bytes.len());
            match rng.u8(..4) {
                0 => bytes.truncate(at),
                1 => bytes[at] = rng.u8(..),
                2 => _ = bytes.remove(at),
                _ => {
                    _ = bytes.splice(at..at, rng.u64(..).to_string().bytes().take(rng.usize(1..18)))
                }
            }
            logs.write(name, bytes);
            match Store::new(logs.path("state")).load(false) {
                Ok(_) => assert_eq!(logs.start().deliver().last().unwrap(), "new"),
                Err(error) => refused += usize::from(error.to_string().contains("delete it")),
            }
        }
        assert!((500..1500).contains(&refused), "{refused}");
    }
}
