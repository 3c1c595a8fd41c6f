use std::fs;

use serde_json::json;
use vector_gcp_config::Loader;

use crate::{assert_shows, directory, json, loader};

#[test]
fn files_combine_and_one_named_twice_is_read_once() {
    let dir = directory(&[
        ("a.conf", "timezone = 'UTC'\nproxy.http = 'p'\nsinks.a = {}\n[[tests]]\nname = 'a'"),
        ("b.yml", "timezone: UTC\nproxy: {https: q}\nsinks: {b: {}}\ntests: [{name: b}]"),
        ("c.yaml", "sinks:"),
    ]);
    let mut loader = loader(&dir, "*");
    loader.files.push((dir.path().join("b.yml"), None));
    assert_eq!(
        json(&loader.load().unwrap()),
        json!({"timezone": "UTC", "proxy": {"http": "p", "https": "q"}, "sinks": {"a": {}, "b": {}}, "tests": [{"name": "a"}, {"name": "b"}]})
    );
    assert_eq!(loader.paths().len(), 3);
}

#[test]
fn repeated_ids_and_conflicting_globals_name_both_places() {
    let dir = directory(&[
        ("a.toml", "timezone = 'UTC'\n[sinks.out]"),
        ("b.yaml", "timezone: CET\nsinks:\n  out: {}"),
    ]);
    assert_shows(
        loader(&dir, "*").load().unwrap_err(),
        &[
            "conflicting values for `timezone`",
            "a.toml:1:",
            "b.yaml:1:",
            "`out` is used twice",
            "a.toml:2:",
            "b.yaml:3:",
        ],
    );
}

#[test]
fn a_directory_merges_its_top_and_names_components_by_file() {
    let dir = directory(&[
        ("a.toml", "sinks.out.inputs = ['a']"),
        ("b.json", r#"{"sinks": {"out": {"inputs": ["b"], "type": "console"}}}"#),
        ("README.md", "skipped"),
        ("sources/in.yaml", "type: stdin"),
        ("transforms/split.toml", "type = 'route'"),
        ("transforms/split/route.toml", "all = 'true'"),
        ("transforms/..data/split.toml", "skipped"),
        ("tests/one.toml", "name = 'one'"),
    ]);
    let loader = Loader { dirs: vec![dir.path().into()], ..Loader::default() };
    let expected = json!({
        "sources": {"in": {"type": "stdin"}},
        "transforms": {"split": {"type": "route", "route": {"all": "true"}}},
        "sinks": {"out": {"inputs": ["a", "b"], "type": "console"}},
        "tests": [{"name": "one"}],
    });
    assert_eq!(json(&loader.load().unwrap()), expected);
    fs::write(dir.path().join("c.toml"), "[sources.in]").unwrap();
    assert_shows(loader.load().unwrap_err(), &["used twice", "in.yaml", "c.toml:1:"]);
}

#[test]
fn unreadable_files_are_refused_with_the_cause() {
    let dir = directory(&[]);
    assert_shows(loader(&dir, "*.toml").load().unwrap_err(), &["no configuration found"]);
    let cases: [(&[u8], _); 3] = [
        (b"\xff\xfe\0\0a\0\0\0", "save the file as UTF-8"),
        (b"a\0=\0", "UTF-16"),
        (b"\na = '\xe9'", "a.toml:2 is not valid UTF-8"),
    ];
    for (bytes, cause) in cases {
        fs::write(dir.path().join("a.toml"), bytes).unwrap();
        assert_shows(loader(&dir, "a.toml").load().unwrap_err(), &[cause]);
    }
}

fn env(name: &str) -> Option<String> {
    let variables = [("A", "x"), ("A.B", "y"), ("EMPTY", ""), ("N", "12"), ("LINES", "a\nb")];
    variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string())
}

#[test]
fn variables_are_interpolated_only_when_asked() {
    let text = "$A ${A}z $A.B $$A $ ${} ${U:-d} ${EMPTY:-d} <${EMPTY-d}${EMPTY?m}> ${U-d} ${A";
    let dir = directory(&[("a.yaml", &format!("n: $N\ns: '{text}'"))]);
    let mut loader = loader(&dir, "a.yaml");
    assert_eq!(
        json(&loader.load_with_env(&env).unwrap()),
        json!({"n": 12, "s": "x xz y $A $ ${} d d <> d ${A"})
    );
    loader.interpolate_env = false;
    assert_eq!(json(&loader.load_with_env(&env).unwrap()), json!({"n": "$N", "s": text}));
}

#[test]
fn every_bad_variable_is_reported_on_its_line() {
    let dir = directory(&[("a.toml", "# $U\na = '${EMPTY:?say which}'\nb = '$LINES'")]);
    assert_shows(
        loader(&dir, "a.toml").load_with_env(&env).unwrap_err(),
        &["`U` is not set", "a.toml:1:3", "needs a value: say which", "a.toml:2:6", "line break"],
    );
}

#[test]
fn places_after_an_interpolation_are_those_written() {
    let dir = directory(&[("a.toml", "a = ['${EMPTY:-}', ${N}, '${A}', 3]")]);
    let root = loader(&dir, "a.toml").load_with_env(&env).unwrap();
    assert_shows(root.at("a.1").error("here"), &["a.toml:1:20", " ^^^^ "]);
    assert_shows(root.at("a.3").error("here"), &["a.toml:1:34", " ^ "]);
}

#[test]
fn every_recorded_vector_pipeline_loads() {
    let pipelines = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/vector-golden/pipelines");
    let all = Loader {
        files: vec![(format!("{pipelines}/*/config.*").into(), None)],
        ..Loader::default()
    };
    assert!(all.paths().len() > 40);
    for path in all.paths() {
        let loader =
            Loader { files: vec![(path, None)], resolve_secrets: true, ..Loader::default() };
        assert!(json(&loader.load().unwrap())["sinks"].is_object());
    }
}

#[test]
fn a_config_and_its_secrets_read_the_same_with_any_byte_order_mark() {
    let config = "secret.d = { type = 'directory', path = 'DIR' }\r\n\
        secret.f = { type = 'file', path = 'DIR/all' }\r\na = 'é SECRET[d.one] SECRET[f.two]'";
    let dir = directory(&[("a.toml", config), ("one", "ü"), ("all", r#"{"two": "ö"}"#)]);
    let files = ["a.toml", "one", "all"].map(|name| dir.path().join(name));
    let texts =
        files.each_ref().map(|path| format!("\u{feff}{}", fs::read_to_string(path).unwrap()));
    let encodings: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for encode in encodings {
        files.iter().zip(&texts).for_each(|(path, text)| fs::write(path, encode(text)).unwrap());
        assert_eq!(json(&loader(&dir, "a.toml").load().unwrap()), json!({ "a": "é ü ö" }));
    }
}

#[test]
fn an_extension_may_be_in_capitals() {
    let dir = directory(&[("a.YAML", "a: 1")]);
    assert_eq!(json(&loader(&dir, "a.YAML").load().unwrap()), json!({ "a": 1 }));
}
