use base64_simd::{STANDARD, URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use vector_gcp_config::{Payload, Secrets};

use crate::assert_shows;

const KEY: &str = "Hunter2/\"é &zq";

fn secrets(value: &str) -> Secrets {
    let secrets = Secrets::default();
    secrets.insert("s.key", value);
    secrets
}

fn base64(data: impl AsRef<[u8]>) -> String {
    STANDARD.encode_to_string(data)
}

#[test]
fn scrubbing_finds_a_secret_however_it_is_spelled() {
    let secrets = secrets(&format!("{KEY}\n"));
    for form in [
        KEY,
        r#"Hunter2/\"é &zq"#,
        r#"Hunter2/\\\"é &zq"#,
        "Hunter2%2F%22%C3%A9%20%26zq",
        "Hunter2/%22%C3%A9%20&zq",
        "Hunter2%2F%22%C3%A9+%26zq",
    ] {
        assert_eq!(secrets.scrub(&format!("a{form}b")), "aSECRET[s.key]b");
    }
    for prefix in ["", "a", "ab"] {
        for alphabet in [STANDARD, URL_SAFE_NO_PAD] {
            let encoded = alphabet.encode_to_string(format!("{prefix}{KEY}!"));
            let left = secrets.scrub(&encoded).replace("SECRET[s.key]", "");
            assert!(left.len() <= 8, "{left}");
        }
    }
}

#[test]
fn earlier_values_lines_and_overlaps_are_scrubbed_and_references_are_left() {
    let all = secrets("first-value");
    all.add(&secrets("{\n  \"line\": \"one of several\"\n}"));
    all.insert("first-value.b", "value-and-more");
    assert_eq!(all.scrub("{ \"line\": \"one of several\" }"), "{ SECRET[s.key] }");
    let scrubbed = all.scrub("first-value-and-more");
    assert_eq!(scrubbed, "SECRET[s.key]SECRET[first-value.b]");
    assert_eq!(all.scrub(&scrubbed), scrubbed);
}

#[test]
fn the_path_of_a_secret_url_is_scrubbed_however_the_rest_is_written() {
    let secrets = secrets("https://Proxy.test:443/t/0123456789/");
    assert_eq!(
        secrets.scrub("https://proxy.test/t/0123456789"),
        "https://proxy.test/SECRET[s.key]"
    );
}

#[test]
fn concealed_data_shows_references_and_comes_back_with_the_present_value() {
    let record = |key: &str, percent: &str| {
        json!({
            "url": format!("https://a/{percent}?b"),
            "headers": { key: format!("Basic {}", base64(format!("me:{key}"))) },
            "body": base64(json!({ "key": key, "data": "SECRET[s.key]" }).to_string()),
        })
    };
    let first = record("old/value", "old%2Fvalue");
    let concealed = secrets("old/value").conceal(&first, Payload::Text).unwrap();
    let expected = json!({
        "url": "https://a/SECRET[s.key]<percent>?b",
        "headers": { "SECRET[s.key]": format!("Basic {}", base64("me:SECRET[s.key]")) },
        "body": base64(r#"{"data":"SECRET[[s.key]","key":"SECRET[s.key]"}"#),
    });
    assert_eq!(concealed, expected);
    assert_eq!(secrets("old/value").reveal(concealed.clone()).unwrap(), first);
    let rotated = secrets("new \"one\"").reveal(concealed.clone()).unwrap();
    assert_eq!(rotated, record("new \"one\"", "new%20%22one%22"));
    assert_shows(Secrets::default().reveal(concealed).unwrap_err(), &["needs SECRET[s.key]"]);
}

#[test]
fn data_without_a_secret_is_not_concealed() {
    assert_eq!(secrets(KEY).conceal(&json!(["SECRET[s.key]"]), Payload::Text), None);
}

#[test]
fn binary_data_takes_only_a_secret_of_the_same_length() {
    let data = |key: &str| json!(base64([b"\xff\x08", key.as_bytes(), b"\x00"].concat()));
    let concealed = secrets("old-pass").conceal(&data("old-pass"), Payload::Binary).unwrap();
    assert_eq!(secrets("new-pass").reveal(concealed.clone()).unwrap(), data("new-pass"));
    assert_shows(secrets("longer-pass").reveal(concealed).unwrap_err(), &["changed its length"]);
}

/// Text made of secrets, marks, their halves, and base64 of the same.
fn tricky(random: &mut fastrand::Rng, depth: u8) -> String {
    const PARTS: [&str; 18] = [
        KEY,
        "plainkey",
        "SECRET[s.key]",
        "SECRET[",
        "SECRET",
        "[s.key]",
        "[",
        "]",
        "<",
        "<json>",
        "{\"",
        "=",
        " ",
        "a",
        "abcd",
        "é",
        "Hunter2%2F%22%C3%A9%20%26zq",
        "plainkey<",
    ];
    let part = |_| match random.usize(..PARTS.len() + 4) {
        at if at < PARTS.len() => PARTS[at].to_owned(),
        _ if depth < 5 => base64(tricky(random, depth + 1)),
        _ => String::new(),
    };
    (0..5).map(part).collect()
}

#[test]
fn revealing_gives_back_exactly_what_was_concealed() {
    let secrets = secrets(KEY);
    secrets.insert("$OTHER", "plainkey");
    for seed in 0..3000 {
        let value = json!([KEY, tricky(&mut fastrand::Rng::with_seed(seed), 0)]);
        let concealed: Value = secrets.conceal(&value, Payload::Text).unwrap();
        assert_eq!(secrets.conceal(&concealed, Payload::Text), None, "seed {seed}");
        assert_eq!(secrets.reveal(concealed).unwrap(), value, "seed {seed}");
    }
}
