use vector_gcp_config::Format;

use crate::{directory, loader, node};

#[test]
fn only_values_count() {
    let toml = node("b = [1, 2] # two\n\n[a]\nx = 'y'", Format::Toml);
    let mut yaml = node("a: {x: \"y\"}\nb:\n  - 1\n  - 2", Format::Yaml);
    assert_eq!(toml.digest(), yaml.digest());
    yaml.take("absent");
    assert_eq!(toml.digest(), yaml.digest());
    yaml.take("a");
    assert_eq!(node("b = [1, 2]", Format::Toml).digest(), yaml.digest());
}

#[test]
fn different_values_differ() {
    let texts = [
        "a: 1",
        "a: '1'",
        "a: 1.0",
        "b: 1",
        "a: [1]",
        "a: [1, 2]",
        "a: [2, 1]",
        "a: [[1], 2]",
        "a: []",
        "a: {}",
        "a: null",
        "a: true",
        "{a: 1, b: 2}",
        "{a: 2, b: 1}",
    ];
    let digests = texts.map(|text| node(text, Format::Yaml).digest());
    assert_eq!(std::collections::BTreeSet::from(digests).len(), texts.len());
}

#[test]
fn a_rotated_secret_is_a_change() {
    let config = "secret.s = { type = 'directory', path = 'DIR' }\nkey = 'SECRET[s.key]'";
    let [one, other] = ["first", "second"].map(|value| {
        let dir = directory(&[("a.toml", config), ("key", value)]);
        loader(&dir, "a.toml").load().unwrap().digest()
    });
    assert_ne!(one, other);
}
