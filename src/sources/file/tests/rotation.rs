//! Files that are renamed, truncated, copied, compressed and deleted.

use std::time::Duration;

use serde_json::json;

use super::{Logs, NOTHING, field, gzip, origin};

/// Holds for a change that is made while the source runs, and for one made while it is stopped.
#[track_caller]
fn check(include: &str, before: &str, change: impl Fn(&Logs), expected: &[&str]) {
    for is_stopped in [false, true] {
        let logs = Logs::plain(include);
        logs.write("app.log", before);
        let mut run = logs.start();
        assert_eq!(run.deliver().len(), before.matches('\n').count());
        if is_stopped {
            run.crash();
            run = logs.start();
        }
        change(&logs);
        assert_eq!(run.deliver_for(5), expected, "stopped: {is_stopped}");
        run.stop();
        assert_eq!(logs.run(), NOTHING, "stopped: {is_stopped}");
    }
}

#[test]
fn a_renamed_file_is_read_to_its_unterminated_end_before_its_successor() {
    let rotate = |logs: &Logs| {
        logs.rename("app.log", "app.log.1");
        logs.write("app.log", "a\nnew\n");
        logs.append("app.log.1", "late\nlast");
    };
    for include in ["app.log", "app.log*"] {
        check(include, "a\nb\n", rotate, &["late", "last", "a", "new"]);
    }
}

#[test]
fn files_that_came_and_were_rotated_unseen_are_read_in_order() {
    let rotate = |logs: &Logs| {
        logs.append("app.log", "1\n");
        logs.rename("app.log", "app.log.3");
        logs.write("app.log.2.gz", gzip("2"));
        logs.write("app.log.1", "3\n");
        logs.write("app.log", "4\n");
    };
    check("app.log*", "a\n", rotate, &["1", "2", "3", "4"]);
}

#[test]
fn a_rotated_file_keeps_its_turn_if_it_is_found_before_it_has_a_successor() {
    let logs = Logs::plain("app.log*");
    logs.write("app.log.1", "1");
    let mut run = logs.start();
    run.reader.poll(run.now);
    logs.write("app.log.2", "2\n");
    logs.write("app.log", "3\n");
    assert_eq!(run.deliver_for(5), ["1", "2", "3"]);
}

#[test]
fn a_truncated_file_is_read_again_even_if_it_has_regrown() {
    check("app.log", "a\nb\n", |logs| logs.write("app.log", "c\n"), &["c"]);
    check("app.log", "a\nb\n", |logs| logs.write("app.log", "a\nc\nd\n"), &["a", "c", "d"]);
    let banner = "#".repeat(2000);
    let regrow = |logs: &Logs| logs.write("app.log", format!("{banner}\nc\nd\n"));
    check("app.log", &format!("{banner}\nb\n"), regrow, &[&banner, "c", "d"]);
}

#[test]
fn lines_that_a_truncation_took_unread_come_from_the_copy() {
    let rotate = |logs: &Logs| {
        logs.append("app.log", "unread\n");
        logs.copy("app.log", "app.log.1");
        logs.write("app.log", "a longer new line\n");
    };
    for include in ["app.log", "app.log*"] {
        check(include, "a\nb\n", rotate, &["unread", "a longer new line"]);
    }
}

#[test]
fn a_copy_comes_first_even_if_the_file_was_empty_when_last_seen() {
    let rotate = |logs: &Logs| {
        logs.write("app.log.1", "old\n");
        logs.write("app.log", "new\n");
    };
    check("app.log*", "", rotate, &["old", "new"]);
}

#[test]
fn a_file_that_is_truncated_before_its_first_turn_is_read_from_its_copy() {
    let logs = Logs::plain("app.log");
    logs.write("app.log", "a\nb\n");
    let mut run = logs.start();
    run.reader.poll(run.now);
    logs.copy("app.log", "app.log.1");
    logs.write("app.log", "c\nd\n");
    assert_eq!(run.deliver(), ["a", "b", "c", "d"]);
}

#[test]
fn a_truncation_between_a_poll_and_the_read_is_noticed() {
    let logs = Logs::plain("app.log");
    logs.write("app.log", "a\nunfinished");
    let mut run = logs.start();
    run.deliver();
    logs.append("app.log", "...");
    run.reader.poll(run.now);
    logs.write("app.log", "something else entirely\n");
    let parcels: Vec<_> = std::iter::from_fn(|| run.reader.turn()).flatten().collect();
    let texts: Vec<_> = parcels.iter().flat_map(|parcel| field(parcel, "message")).collect();
    assert_eq!(texts, ["unfinished", "something else entirely"]);
}

#[test]
fn a_compressed_copy_goes_on_where_its_original_was_left() {
    let rotate = |logs: &Logs| {
        logs.write("app.log.1.gz", gzip("a\nb\nc\n"));
        logs.remove("app.log");
    };
    check("app.log*", "a\nb\n", rotate, &["c"]);
}

#[test]
fn a_new_file_under_the_same_name_is_read_whole() {
    let replace = |logs: &Logs| {
        logs.remove("app.log");
        logs.write("app.log", "header\nc\nd\n");
    };
    check("app.log", "header\nb\n", replace, &["header", "c", "d"]);
}

#[test]
fn files_that_begin_alike_keep_their_own_places() {
    let logs = Logs::plain("*.log");
    logs.write("a.log", "header\n");
    logs.write("b.log", "header\nb1\n");
    assert_eq!(logs.run().len(), 3);
    logs.remove("a.log");
    logs.write("c.log", "header\nc1\n");
    logs.append("b.log", "b2\n");
    assert_eq!(logs.run(), ["b2", "header", "c1"]);
}

#[test]
fn an_unterminated_line_waits_for_its_end_or_for_the_file_to_go() {
    let logs = Logs::plain("app.log");
    logs.write("app.log", "on");
    let mut run = logs.start();
    assert_eq!(run.deliver_for(100), NOTHING);
    logs.append("app.log", "ly\nlast");
    assert_eq!(run.deliver(), ["only"]);
    logs.remove("app.log");
    assert_eq!(run.deliver_for(5), ["last"]);
}

#[test]
fn files_take_turns_unless_the_oldest_goes_first() {
    for (oldest_first, turn) in [(false, 1), (true, 3)] {
        let logs = Logs::new("*.log", json!({ "oldest_first": oldest_first }));
        logs.write("long.log", format!("{}\n", "x".repeat(999)).repeat(600));
        let mut run = logs.start();
        run.reader.poll(run.now);
        logs.write("short.log", "y\n");
        let parcels = run.read();
        assert_eq!(parcels.iter().position(|parcel| parcel.events.len() == 1), Some(turn));
    }
}

/// The files that get the first turns, once `busy` has been written for five seconds more than the
/// others. Each has a backlog, and they were found in the order of `names`.
fn turns(names: &[&str], busy: &str) -> Vec<String> {
    let logs = Logs::plain("*.log*");
    let mut run = logs.start();
    for name in names.iter().chain(&[busy; 5]) {
        logs.append(name, format!("{name:999}\n").repeat(600));
        run.now += Duration::from_secs(1);
        run.reader.poll(run.now);
    }
    let first = |parcel| field(parcel, "message")[0].trim_end().to_owned();
    let mut turns: Vec<_> = run.read().iter().map(first).collect();
    turns.dedup();
    turns
}

#[test]
fn a_file_that_goes_on_being_written_takes_turns_with_its_numbered_sibling() {
    let names = ["worker-1.log", "worker-2.log"];
    assert_eq!(turns(&names, names[0])[..4], names.repeat(2));
}

#[test]
fn a_backlog_of_numbered_or_dated_files_is_read_in_order() {
    for names in [
        ["app.log.2", "app.log.1", "app.log"],
        ["app-1.log", "app-2.log", "app-3.log"],
        ["app-2025-03-01.log", "app-2025-03-02.log", "app-2025-03-03.log"],
    ] {
        assert_eq!(turns(&names, names[2]), names);
    }
}

#[test]
fn a_dated_file_waits_for_its_predecessor_beside_a_live_sibling() {
    let names = ["w-1-0301.log", "w-2-0301.log", "w-2-0302.log"];
    let turns = turns(&names, names[0]);
    assert_eq!(turns[..2], names[..2]);
    let last_of_the_old = turns.iter().rposition(|name| name == names[1]).unwrap();
    assert!(!turns[..last_of_the_old].contains(&names[2].into()), "{turns:?}");
}

#[test]
fn a_file_that_left_the_glob_is_given_up_after_rotate_wait_secs() {
    let logs = Logs::new("app.log", json!({ "rotate_wait_secs": 10 }));
    logs.write("app.log", "");
    let mut run = logs.start();
    run.deliver();
    logs.rename("app.log", "app.log.1");
    run.deliver_for(9);
    logs.append("app.log.1", "in time\n");
    assert_eq!(run.deliver_for(2), ["in time"]);
    logs.append("app.log.1", "too late\n");
    assert_eq!(run.deliver(), NOTHING);
}

#[test]
fn a_file_is_removed_only_once_all_of_it_is_settled() {
    let logs = Logs::new("*.log", json!({ "remove_after_secs": 0 }));
    logs.write("app.log", "a\nb\nunterminated");
    let mut run = logs.start();
    let parcels: Vec<_> = (0..10).flat_map(|_| run.read()).collect();
    assert_eq!(field(&parcels[1], "message"), ["unterminated"]);
    for parcel in parcels.iter().rev() {
        run.read();
        assert!(logs.path("app.log").exists());
        origin(parcel).delivered();
    }
    run.read();
    assert!(!logs.path("app.log").exists());
    logs.write("again.log", "a\nb\nunterminated\n");
    assert_eq!(run.deliver().len(), 3);
}
