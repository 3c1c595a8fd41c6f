//! What becomes an event.

use serde_json::{Value, json};

use super::{Logs, NOTHING, field, gzip};

fn texts(options: Value, content: impl AsRef<[u8]>) -> Vec<String> {
    let logs = Logs::new("app.log", options);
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
fn utf_16_is_not_misread_as_something_else() {
    for text in ["\u{feff}one\n", "one\n"] {
        assert_eq!(texts(json!({}), utf_16(text, u16::to_le_bytes)), NOTHING);
        assert_eq!(texts(json!({}), utf_16(text, u16::to_be_bytes)), NOTHING);
    }
}

#[test]
fn a_line_is_skipped_for_its_length_only_if_a_limit_is_set() {
    let content = format!("a\n{}\nb\n", "x".repeat(1 << 20));
    assert_eq!(texts(json!({}), &content)[1].len(), 1 << 20);
    assert_eq!(texts(json!({ "max_line_bytes": 10 }), &content), ["a", "b"]);
}

#[test]
fn offsets_are_those_of_the_file() {
    let logs = Logs::new("app.log", json!({ "offset_key": "offset", "max_line_bytes": 10 }));
    logs.write("app.log", format!("\u{feff}a\r\n\n{}\nb\n", "x".repeat(600_000)));
    let offsets: Vec<_> =
        logs.start().read().iter().flat_map(|parcel| field(parcel, "offset")).collect();
    assert_eq!(offsets, ["0", "600008"]);
}

#[test]
fn gzip_is_read_once_even_if_it_is_found_half_written_or_gains_a_member() {
    let logs = Logs::plain("app.gz");
    let lines: Vec<_> = (0..20_000).map(|number| number.to_string()).collect();
    let whole = gzip(&(lines.join("\n") + "\n"));
    logs.write("app.gz", "");
    let mut run = logs.start();
    let mut texts = run.deliver();
    for half in whole.chunks(whole.len().div_ceil(2)) {
        logs.append("app.gz", half);
        texts.extend(run.deliver_for(2));
    }
    assert!(texts == lines);
    run.stop();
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
    let logs = Logs::new("app.log", multiline("^E", "^E", "halt_before"));
    logs.write("app.log", "E1\na\nE2\nb\n");
    assert_eq!(logs.run(), ["E1\na"]);
    logs.append("app.log", "c\n");
    let mut run = logs.start();
    assert_eq!(run.deliver_for(3), NOTHING);
    assert_eq!(run.deliver(), ["E2\nb\nc"]);
    run.stop();
    assert_eq!(logs.start().deliver_for(5), NOTHING);
}

#[test]
fn an_endless_group_is_sent_in_pieces_with_nothing_lost() {
    let content = format!("E{}", format!("{}\n", "x".repeat(100_000)).repeat(50));
    let pieces = texts(multiline("^E", "^E", "halt_before"), &content);
    assert_eq!(pieces.len(), 2);
    assert!(pieces.join("\n") == content.trim_end());
}
