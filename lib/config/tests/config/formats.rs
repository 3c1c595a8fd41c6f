use serde_json::json;
use vector_gcp_config::{
    Format::{self, Json, Toml, Yaml},
    Node,
};

use crate::{assert_shows, json, node};

const SAMPLES: [(Format, &str); 3] = [
    (Toml, "z = '''\né\n\nb\n'''\n\n[a]\nn = [1_000, -1.5, true]\n"),
    (Yaml, "z: |\n  é\n\n  b\n\na:\n  n: [1000, -1.5, true]\n"),
    (Json, "{\"z\": \"\\u00e9\\n\\nb\\n\",\n\n\t\"a\": {\"n\": [1000, -1.5, true]}}\n"),
];

fn refusal(text: &str, format: Format) -> String {
    Node::from_text("test", text, format).unwrap_err().to_string()
}

#[test]
fn every_format_gives_the_same_tree_in_file_order_despite_bom_and_crlf() {
    for (format, clean) in SAMPLES {
        for text in [clean.to_owned(), format!("\r\n{}", clean.replace('\n', "\r\n"))] {
            let root = node(&text, format);
            assert_eq!(json(&root), json!({"z": "é\n\nb\n", "a": {"n": [1000, -1.5, true]}}));
            assert_eq!(root.entries().unwrap()[0].0, "z");
        }
        assert!(node("\n", format).entries().unwrap().is_empty());
    }
}

#[test]
fn yaml_scalars_are_typed_as_in_vector() {
    let root =
        node("[no, on, 007, 1_000, 0x1F, -0o7, +3, 1e3, ~, True, '1', !!str 2, inf, 1.2.3]", Yaml);
    assert_eq!(
        json(&root),
        json!([
            "no", "on", "007", "1_000", 31, -7, 3, 1000.0, null, true, "1", "2", "inf", "1.2.3"
        ])
    );
}

#[test]
fn yaml_merges_yield_to_own_keys_and_to_earlier_merges() {
    let root = node("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc:\n  <<: [*a, *b]\n  x: 3\n", Yaml);
    assert_eq!(json(root.at("c")), json!({"x": 3, "y": 1, "z": 2}));
}

#[test]
fn syntax_errors_show_their_line() {
    assert_shows(refusal("a = 1\nb = \n", Toml), &["invalid TOML", "test:2:"]);
    assert_shows(refusal("a: é\nb: c: d\n", Yaml), &["invalid YAML", "test:2:"]);
    assert_shows(refusal("{\"a\": 1,\n\"b\" 2}", Json), &["invalid JSON", "test:2:5"]);
    assert_shows(refusal("a: 1\na: 2\n", Yaml), &["set twice", "test:1:1", "test:2:1"]);
    assert_shows(refusal("{\"a\": 1, \"a\": 2}", Json), &["set twice"]);
    assert_shows(refusal("a: {{ b }}\n", Yaml), &["put quotes around a template"]);
    assert_shows(refusal("a: !exists(.b)\n", Yaml), &["starts with `!`"]);
    assert_shows(refusal("a: 1\n---\nb: 2\n", Yaml), &["second YAML document"]);
    assert_shows(refusal("a: &a [*a]\n", Yaml), &["own anchor"]);
}

#[test]
fn bombs_are_refused() {
    let nested = "[".repeat(10_000) + &"]".repeat(10_000);
    assert_shows(refusal(&nested, Json), &["nested"]);
    refusal(&nested, Yaml);
    refusal(&format!("a = {nested}"), Toml);
    refusal(&format!("{}a = 1", "a.".repeat(10_000)), Toml);

    let chain = |levels: usize, width: usize| -> String {
        let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(width));
        "a0: &a0 x\n".to_owned() + &(1..levels).map(level).collect::<String>()
    };
    assert_shows(refusal(&chain(12, 10), Yaml), &["aliases expand"]);
    assert_shows(refusal(&chain(100, 1), Yaml), &["nested"]);
}

#[test]
fn mangled_text_never_panics() {
    let mut rng = fastrand::Rng::with_seed(1);
    let pieces =
        ["é", "\n", "\r", "\"", "'''", "[", "}", ": ", "*a", "&a ", "token = ", "://é@", "\0"];
    for _ in 0..2000 {
        for (format, text) in SAMPLES {
            let mut text = text.to_owned();
            for _ in 0..rng.usize(1..4) {
                let at = text.floor_char_boundary(rng.usize(..=text.len()));
                text.insert_str(at, pieces[rng.usize(..pieces.len())]);
            }
            let report = match Node::from_text("test", &text, format) {
                Ok(root) => root.at("a.n.1").error("here").to_string(),
                Err(errors) => errors.to_string(),
            };
            assert!(report.starts_with("error"), "{report}");
        }
    }
}
