//! What becomes an event.

use std::{io::Write, num::NonZeroUsize, os::unix::fs::FileExt};

use serde_json::{Value, json};

use super::{Logs, NOTHING, gzip};
use crate::Syntax;

/// A follower of `app.log`, given options as a config has them.
fn logs(options: Value) -> Logs {
    let delimiter = options["line_delimiter"].as_str().unwrap_or("\n");
    let limit = options["max_line_bytes"].as_u64().and_then(|max| NonZeroUsize::new(max as usize));
    let charset: Option<_> =
        serde_json::from_value(options["encoding"]["charset"].clone()).unwrap();
    let multiline = serde_json::from_value(options["multiline"].clone()).unwrap();
    let syntax = Syntax::new(delimiter, limit.into(), charset.unwrap_or_default(), multiline);
    Logs::new("app.log", |settings| settings.syntax = syntax.unwrap())
}

fn texts(options: Value, content: impl AsRef<[u8]>) -> Vec<String> {
    let logs = logs(options);
    logs.write("app.log", content);
    logs.start().deliver_for(5)
}

fn multiline(start: &str, condition: &str, mode: &str) -> Value {
    json!({ "multiline": { "start_pattern": start, "condition_pattern": condition, "mode": mode, "timeout_ms": 3000 } })
}

fn utf_16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn a_windows_file_or_one_with_a_hole_gives_the_events_of_a_clean_one() {
    assert_eq!(texts(json!({}), "\u{feff}a\r\n\r\nb\r\n"), ["a", "b"]);
    assert_eq!(texts(json!({}), format!("{}a\nb\n", "\0".repeat(300_000))), ["a", "b"]);
}

#[test]
fn other_charsets_and_delimiters_are_read_as_configured() {
    let charset = |name| json!({ "encoding": { "charset": name } });
    let text = "\u{feff}\u{a41}\u{4e00}\u{a41}\r\n\r\né\n";
    let expected = ["\u{a41}\u{4e00}\u{a41}", "é"];
    assert_eq!(texts(charset("utf-16le"), utf_16(text, u16::to_le_bytes)), expected);
    assert_eq!(texts(charset("utf-16be"), utf_16(text, u16::to_be_bytes)), expected);
    assert_eq!(texts(charset("latin1"), b"caf\xe9\n"), ["café"]);
    assert_eq!(texts(json!({ "line_delimiter": "||" }), "a\n|b||c||"), ["a\n|b", "c"]);
}

#[test]
fn a_line_is_skipped_for_its_length_only_if_a_limit_is_set() {
    let content = format!("a\n{}\nb\n", "x".repeat(1 << 20));
    assert_eq!(texts(json!({}), &content)[1].len(), 1 << 20);
    assert_eq!(texts(json!({ "max_line_bytes": 10 }), &content), ["a", "b"]);
}

#[test]
fn offsets_are_those_of_the_file() {
    let logs = logs(json!({ "max_line_bytes": 10 }));
    logs.write("app.log", format!("\u{feff}a\r\n\n{}\nb\n", "x".repeat(600_000)));
    let offsets: Vec<_> = logs.start().read().into_iter().flat_map(|chunk| chunk.offsets).collect();
    assert_eq!(offsets, [0, 600_008]);
}

#[test]
fn gzip_is_read_once_even_if_it_is_found_half_written_or_gains_a_member() {
    let logs = Logs::plain("app.gz");
    let lines: Vec<_> = (0..20_000).map(|number| number.to_string()).collect();
    let whole = gzip(lines.join("\n") + "\n");
    logs.write("app.gz", "");
    let mut run = logs.start();
    let mut texts = run.deliver();
    for half in whole.chunks(whole.len().div_ceil(2)) {
        logs.append("app.gz", half);
        texts.extend(run.deliver_for(2));
    }
    assert!(texts == lines);
    run.end();
    let mut run = logs.start();
    assert_eq!(run.deliver(), NOTHING);
    logs.append("app.gz", gzip("more\n"));
    assert_eq!(run.deliver(), ["more"]);
}

#[test]
fn each_multiline_mode_groups_as_its_name_says() {
    let check = |start, condition, mode, content, expected: &[&str]| {
        assert_eq!(texts(multiline(start, condition, mode), content), expected, "{mode}");
    };
    check("^E", "^ ", "continue_through", " x\nE\n a\n b\nE\nz\n", &[" x", "E\n a\n b", "E", "z"]);
    check(",$", ",$", "continue_past", "x\na,\nb,\nc\nz\n", &["x", "a,\nb,\nc", "z"]);
    check("^E", "^E", "halt_before", "x\nE\na\n\nb\nE\nc\n", &["x", "E\na\n\nb", "E\nc"]);
    check("^E", ";$", "halt_with", "E\na\nb;\nz\n", &["E\na\nb;", "z"]);
}

#[test]
fn the_checkpoint_stays_before_an_unfinished_group() {
    let logs = logs(multiline("^E", "^E", "halt_before"));
    logs.write("app.log", "E1\na\nE2\nb\n");
    assert_eq!(logs.run(), ["E1\na"]);
    logs.append("app.log", "c\n");
    let mut run = logs.start();
    assert_eq!(run.deliver_for(3), NOTHING);
    assert_eq!(run.deliver(), ["E2\nb\nc"]);
    run.end();
    assert_eq!(logs.start().deliver_for(5), NOTHING);
}

#[test]
fn an_endless_group_is_sent_in_pieces_with_nothing_lost() {
    let content = format!("E{}", format!("{}\n", "x".repeat(100_000)).repeat(50));
    let pieces = texts(multiline("^E", "^E", "halt_before"), &content);
    assert_eq!(pieces.len(), 2);
    assert!(pieces.join("\n") == content.trim_end());
}

#[test]
fn a_byte_order_mark_outranks_the_configured_charset() {
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_eq!(texts(json!({}), utf_16("\u{feff}one\r\ntwo\r\n", bytes)), ["one", "two"]);
    }
}

#[test]
fn a_very_long_line_is_sent_or_skipped_when_it_ends_however_it_arrives() {
    let half = "x".repeat(9 << 20);
    for (options, lengths) in [
        (json!({}), &[1, 18 << 20, 1][..]),
        (json!({ "max_line_bytes": 10 }), &[1, 1]),
        (multiline("^a", "^x", "continue_through"), &[1, 18 << 20, 1]),
    ] {
        let (logs, mut all) = (logs(options), Vec::new());
        let mut run = logs.start();
        for part in ["a\n", &half, &half, "\nb\n"] {
            logs.append("app.log", part);
            all.extend(run.deliver().iter().map(String::len));
        }
        assert_eq!(all, lengths);
    }
}

#[test]
fn a_file_that_is_allocated_first_is_read_as_it_is_filled() {
    let logs = Logs::plain("app.log");
    let file = std::fs::File::create(logs.path("app.log")).unwrap();
    file.set_len(1 << 20).unwrap();
    let (mut run, mut offset) = (logs.start(), 0);
    for (text, expected) in [("", &[][..]), ("a\nb", &["a"]), ("c\n", &["bc"]), ("d\n", &["d"])] {
        file.write_all_at(text.as_bytes(), offset).unwrap();
        offset += text.len() as u64;
        assert_eq!(run.deliver_for(30), expected);
        assert_eq!(run.follower.lag(), u64::from(text.ends_with('b')));
    }
    run.end();
    assert_eq!(logs.run(), NOTHING);
}

#[test]
fn a_hole_before_data_is_waited_for_and_then_left_out() {
    let logs = Logs::plain("app.log");
    let file = std::fs::File::create(logs.path("app.log")).unwrap();
    file.write_all_at(b"a\n\0\0\0\0\0c\n", 0).unwrap();
    let mut run = logs.start();
    assert_eq!(run.deliver_for(4), ["a"]);
    file.write_all_at(b"late\n", 2).unwrap();
    assert_eq!(run.deliver(), ["late", "c"]);
    file.write_all_at(b"d\0e\n", 600_000).unwrap();
    assert_eq!(run.deliver_for(12), ["d\0e"]);
    assert_eq!(run.problems(), NOTHING);
}

#[test]
fn the_usual_archives_are_read_and_others_are_named() {
    const XZ: &[u8] = include_bytes!("../../../../tests/fixtures/two-lines.xz");
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    bzip2.write_all(b"one\ntwo").unwrap();
    let zstd = zstd::encode_all(&b"one\ntwo"[..], 1).unwrap();
    for archive in [gzip("one\ntwo"), bzip2.finish().unwrap(), XZ.into(), zstd] {
        assert_eq!(texts(json!({}), &archive), ["one", "two"]);
        let logs = Logs::plain("cut");
        logs.write("cut", &archive[..archive.len() / 2]);
        let mut run = logs.start();
        run.deliver_for(5);
        assert_eq!(run.problems().len(), 1);
    }
    let logs = Logs::plain("app.zip");
    logs.write("app.zip", "PK\x03\x04junk\n");
    let mut run = logs.start();
    assert_eq!(run.deliver_for(5), NOTHING);
    assert!(matches!(&run.problems()[..], [only] if only.contains("zip format")));
}
