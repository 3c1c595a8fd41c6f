use std::collections::BTreeMap;

use serde::Deserialize;
use vector_gcp_config::Format::{Json, Toml, Yaml};

use crate::{assert_shows, node};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Sink {
    #[serde(alias = "subject")]
    topic: Option<Name>,
    labels: BTreeMap<Name, String>,
    batch: Batch,
    protocol: Option<Protocol>,
    codec: Option<Codec>,
}

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
struct Batch {
    timeout_secs: f64,
    max_events: u32,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Protocol {
    Grpc,
    Http,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
enum Codec {
    Json { pretty: bool },
}

#[derive(Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(try_from = "String")]
struct Name(String);

impl TryFrom<String> for Name {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        if name.contains(' ') { Err("no spaces") } else { Ok(Self(name)) }
    }
}

#[derive(Debug, Deserialize)]
struct Common {
    inputs: Vec<String>,
}

#[test]
fn integers_are_floats_and_null_sections_are_empty() {
    let sink: Sink = node("subject: t\nlabels:\nprotocol: http\nbatch: {timeout_secs: 2}", Yaml)
        .parse()
        .unwrap();
    assert_eq!(sink.topic, Some(Name("t".into())));
    assert_eq!((sink.batch.timeout_secs, sink.protocol), (2.0, Some(Protocol::Http)));
    assert_eq!(node("batch:", Yaml).parse::<Sink>().unwrap().batch, Batch::default());
}

#[test]
fn errors_point_at_the_key_or_value_at_fault() {
    let cases: [(_, _, &[&str]); 9] = [
        (
            Toml,
            "[batch]\nmax_event = 1",
            &["test:2:1", "unknown key `max_event`", "did you mean `max_events`?"],
        ),
        (
            Toml,
            "\nbatch.max_events = -1",
            &["test:2:20", "from 0 to 4294967295", "batch.max_events"],
        ),
        (Toml, "batch = [1, 2]", &["test:1:9", "expected a table, found a list"]),
        (Yaml, "\nprotocol: grcp", &["test:2:11", "did you mean `grpc`?"]),
        (Yaml, "\ntopic: a b", &["test:2:8", "no spaces"]),
        (Yaml, "labels:\n  ok: x\n  a b: y", &["test:3:3", "no spaces"]),
        (Yaml, "codec:\n  type: json\n  prety: true", &["test:3:3", "did you mean `pretty`?"]),
        (Yaml, "\ncodec:\n  type: json", &["test:2:1", "missing key `pretty`"]),
        (Json, "{\n\"labels\": {\"a\": 1}}", &["test:2:17", "expected a string, found an integer"]),
    ];
    for (format, text, parts) in cases {
        assert_shows(node(text, format).parse::<Sink>().unwrap_err(), parts);
    }
}

#[test]
fn extracted_keys_are_still_suggested_and_pointed_at() {
    let mut sink = node("topic = 't'\ninputs = ['a', 'b']\nimputs = 1", Toml);
    assert_eq!(sink.extract::<Common>().unwrap().inputs, ["a", "b"]);
    assert!(sink.get("inputs").is_none());
    assert_shows(sink.parse::<Sink>().unwrap_err(), &["did you mean `inputs`?"]);
    assert_shows(sink.at("inputs.1.deeper").warning("unused"), &["warning: unused", "test:2:16"]);
    sink.take("imputs").unwrap();
    sink.parse::<Sink>().unwrap();
}

#[test]
fn a_missing_key_points_at_its_misspelling() {
    let error = node("topic = 't'\ninput = []", Toml).extract::<Common>().unwrap_err();
    assert_shows(error, &["missing key `inputs`", "test:2:1"]);
}
