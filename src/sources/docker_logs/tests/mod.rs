mod simulation;

use std::sync::Arc;

use chrono::{DateTime, TimeDelta};
use serde_json::json;
use vector_gcp_source::checkpoint::Store;

use super::{
    cursor::{Cursor, Syntax},
    engine::Address,
    ledger::{Checkpoints, Id, Ledger},
    position::{DISORDER, Position, Stream, Time},
    records::{PART_BYTES, Record, Records},
    roster::{Outcome, Roster},
    selection::{Selection, mounted_id},
};

fn at(millis: i64) -> Time {
    DateTime::UNIX_EPOCH + TimeDelta::days(20_000) + TimeDelta::milliseconds(millis)
}

/// With `traces`, an indented line belongs to the one before it, if it comes within a second.
fn syntax(traces: bool) -> Arc<Syntax> {
    let rules = json!({
        "start_pattern": "^\\S", "condition_pattern": "^\\s", "mode": "continue_through",
        "timeout_ms": 1000,
    });
    let multiline = traces.then(|| serde_json::from_value(rules).unwrap());
    Arc::new(Syntax { joins_parts: true, multiline })
}

/// The messages that these records of standard output finish, as the answer to one request.
fn answer(cursor: &mut Cursor, records: &[(i64, &str)]) -> Vec<String> {
    cursor.begin(false);
    more(cursor, records)
}

fn more(cursor: &mut Cursor, records: &[(i64, &str)]) -> Vec<String> {
    for &(millis, text) in records {
        cursor.take(Record { stream: Stream::Stdout, time: at(millis), text: text.as_bytes() });
    }
    let (batch, _) = cursor.take_batch();
    let texts = batch.messages.iter().map(|it| &batch.text[it.range.clone()]);
    texts.map(|text| String::from_utf8_lossy(text).into()).collect()
}

#[test]
fn a_clock_that_is_set_back_loses_nothing() {
    let mut cursor = Cursor::new(syntax(false), Position::before(at(0)));
    assert_eq!(answer(&mut cursor, &[(50, "a\n")]), ["a"]);
    assert_eq!(answer(&mut cursor, &[(50, "a\n"), (20, "b\n"), (10, "c\n")]), ["b", "c"]);
}

#[test]
fn a_followed_log_that_goes_back_in_time_is_asked_for_again() {
    let mut cursor = Cursor::new(syntax(false), Position::before(at(10)));
    cursor.begin(true);
    assert_eq!(more(&mut cursor, &[(20, "a\n"), (20, "a\n"), (30, "b\n")]), ["a"]);
    assert!(cursor.is_in_doubt());
    assert_eq!(answer(&mut cursor, &[(20, "a\n"), (30, "b\n")]), ["b"]);

    cursor.begin(true);
    assert!(more(&mut cursor, &[(30, "b\n"), (5, "c\n"), (40, "d\n")]).is_empty());
    assert!(cursor.is_lost());
    assert_eq!(cursor.since(), at(5));
    assert_eq!(answer(&mut cursor, &[(20, "a\n"), (30, "b\n"), (5, "c\n")]), ["c"]);
}

#[test]
fn what_an_old_engine_repeats_after_a_rotation_is_skipped() {
    let mut cursor = Cursor::new(syntax(false), Position::before(at(0)));
    cursor.begin(true);
    let records = [(1, "a\n"), (2, "b\n"), (3, "c\n"), (2, "b\n"), (3, "c\n"), (4, "d\n")];
    assert_eq!(more(&mut cursor, &records), ["a", "b", "c", "d"]);
    assert!(!cursor.is_in_doubt());
}

#[test]
fn a_silent_stream_does_not_hold_back_the_next_request() {
    let mut cursor = Cursor::new(syntax(false), Position::before(at(0)));
    answer(&mut cursor, &[(3_600_000, "a\n")]);
    assert_eq!(cursor.since(), at(3_600_000) - DISORDER);
}

#[test]
fn a_backlog_is_grouped_by_its_own_times() {
    let mut cursor = Cursor::new(syntax(true), Position::before(at(0)));
    let records = [(0, "a\n"), (900, " b\n"), (1800, " c\n"), (2900, " d\n"), (2900, "e\n")];
    assert_eq!(answer(&mut cursor, &records), ["a\n b\n c", " d"]);
    assert!(cursor.patience().is_some());
    cursor.end_groups();
    assert_eq!((answer(&mut cursor, &[]), cursor.patience()), (vec!["e".into()], None));
}

#[test]
fn an_endless_line_goes_out_in_parts_of_four_mebibytes() {
    let (mut cursor, part) =
        (Cursor::new(syntax(false), Position::before(at(0))), "x".repeat(PART_BYTES));
    let mut records = vec![(1, &*part); 257];
    records.push((1, "\r\n"));
    let lengths: Vec<_> = answer(&mut cursor, &records).iter().map(String::len).collect();
    assert_eq!(lengths, [4 << 20, PART_BYTES]);
}

#[test]
fn a_ttys_records_are_told_apart_however_each_is_cut() {
    let stamp = |second: u8| format!("2027-01-02T15:30:0{second}.000000001+01:00 ");
    let texts = [
        (1, "x".repeat(PART_BYTES)),
        (1, format!("quoting {}\r\n", stamp(0))),
        (2, "no end".into()),
        (3, "\n".into()),
        (4, "z".into()),
    ];
    for seed in 0..50 {
        let (mut rng, mut records, mut seen) =
            (fastrand::Rng::with_seed(seed), Records::new(true), vec![]);
        for (second, text) in &texts {
            for piece in (stamp(*second) + text).as_bytes().chunks(rng.usize(1..99)) {
                records.feed(piece, |record| seen.push(record.text.to_vec())).unwrap();
            }
        }
        seen.extend(records.last().unwrap().map(|record| record.text.to_vec()));
        assert!(seen.iter().eq(texts.iter().map(|(_, text)| text.as_bytes())), "seed {seed}");
    }
}

#[test]
fn the_engines_complaint_and_an_endless_record_are_errors() {
    let error = |bytes: &[u8]| Records::new(false).feed(bytes, |_| {}).unwrap_err().to_string();
    assert!(error(b"\x03\0\0\0\0\0\0\x14Error grabbing logs\n").contains("Error grabbing logs"));
    assert!(error(&vec![1; 5 << 20]).contains("more than 4 MiB"));
}

#[test]
fn checkpoints_of_version_1_are_read_and_written_alike() {
    let fixture = include_str!("../../../../tests/fixtures/containers-v1.json");
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("containers.json"), fixture).unwrap();
    let loaded: Checkpoints = Store::new(directory.path()).load().unwrap().unwrap();
    let mut written = json!(Ledger::new(loaded).checkpoints());
    written["version"] = 1.into();
    assert_eq!(written, fixture.parse::<serde_json::Value>().unwrap());
}

#[test]
fn only_a_container_that_was_not_listed_starts_from_the_time_of_the_list() {
    let (old, new, hour): (Id, Id, _) = ("old".into(), "new".into(), at(3_600_000));
    let mut ledger = Ledger::new(Checkpoints::starting(at(0)));
    ledger.keep_only(std::slice::from_ref(&old), Some(hour));
    assert_eq!(ledger.lease(&old).1.position.since(), at(0));
    assert_eq!(ledger.lease(&new).1.position.since(), hour - DISORDER);
    assert_eq!(ledger.keep_only(&[new], None), [(old, Position::before(at(0)))]);
}

#[test]
fn every_start_is_followed_by_a_look_within_the_limit_of_readers() {
    for seed in 0..200 {
        let (mut rng, mut roster) = (fastrand::Rng::with_seed(seed), Roster::new(2));
        let ids: Vec<Id> = (0..5).map(|number| number.to_string().into()).collect();
        let (mut reading, mut unseen) = (Vec::<Id>::new(), Vec::<Id>::new());
        for step in 0..200 {
            let id = &ids[rng.usize(..ids.len())];
            match if step < 150 { rng.u8(..5) } else { 4 } {
                0 => {
                    unseen.push(id.clone());
                    roster.wake(id);
                }
                1 => drop(roster.list(
                    &ids.iter().map(|id| (id.clone(), rng.bool())).collect::<Vec<_>>(),
                    false,
                )),
                2 => drop(roster.remove(id)),
                _ if reading.is_empty() => {}
                _ => {
                    let outcome = rng.choice([Outcome::Read, Outcome::Ignored, Outcome::Undecided]);
                    roster.release(
                        &reading.swap_remove(rng.usize(..reading.len())),
                        outcome.unwrap(),
                    );
                }
            }
            while let Some(assignment) = roster.assign() {
                assert!(reading.len() < 2 && !reading.contains(&assignment.id), "seed {seed}");
                unseen.retain(|id| *id != assignment.id);
                reading.push(assignment.id);
            }
        }
        assert!(unseen.is_empty() && reading.is_empty(), "seed {seed}");
    }
}

#[test]
fn an_image_without_a_tag_stands_for_every_tag() {
    let images = ["redis", "localhost:5000/app", "nginx:1"].map(String::from).into();
    let selection = Selection { images, ..Selection::default() };
    let admitted = ["redis:7", "docker.io/library/redis@sha256:0", "localhost:5000/app", "nginx:1"];
    assert!(admitted.iter().all(|image| selection.admits_image(image)));
    let refused = ["redis-stack", "localhost:5000/other", "nginx", "nginx:2"];
    assert!(!refused.iter().any(|image| selection.admits_image(image)));
}

#[test]
fn the_own_container_is_found_by_the_mount_of_its_host_name() {
    let mount =
        |id: &str, at| format!("96 78 254:0 /var/lib/docker/containers/{id}/hostname {at} rw\n");
    let (own, other) = ("a".repeat(64), "b".repeat(64));
    assert_eq!(mounted_id(&(mount(&other, "/mnt") + &mount(&own, "/etc/hostname"))), Some(&*own));
    assert_eq!(mounted_id(&mount(&other, "/mnt")), None);
}

#[test]
fn addresses_are_read_as_vector_reads_them() {
    let shown = |text: &str| text.parse::<Address>().ok().map(|address| address.to_string());
    assert_eq!(shown("unix:///run/d.sock"), shown("/run/d.sock"));
    assert_eq!(shown("tcp://[::1]:2375").unwrap(), "[::1]:2375");
    assert_eq!(shown("https://engine").unwrap(), "engine:443");
    assert_eq!([shown(""), shown("npipe:////./pipe/docker_engine")], [None, None]);
}
