use serde_json::json;
use vector_gcp_config::{Format, Loader};

use crate::{assert_shows, directory, loader, node};

const FLAG: &str = "--dangerously-allow-env-var-interpolation";

fn is_warned_of(value: &str) -> bool {
    !node(&json!({ "a": [{ "b": value }] }).to_string(), Format::Json)
        .unexpanded_variables()
        .is_empty()
}

#[test]
fn a_variable_that_is_not_replaced_draws_a_warning() {
    for value in [
        "${KEY}",
        "Bearer ${API_KEY}",
        "Bearer $TOKEN",
        "${api_key}",
        "logs-${STAGE:-dev}-eu",
        ".a = 1\n.stage = \"${STAGE}\"\n",
    ] {
        assert!(is_warned_of(value), "{value}");
    }
    let config = node("[headers]\nX-Key = '${KEY}'", Format::Toml);
    assert_shows(config.unexpanded_variables(), &["warning", "test:2:", "headers.X-Key", FLAG]);
}

#[test]
fn other_dollar_signs_draw_none() {
    for value in [
        r#".m = replace!(.m, r'^(?P<ID>\d+) (?P<rest>.*)$', "${ID} ${rest} $ID ${1} $2")"#,
        r#".hit = contains!(.m, "${jndi:")"#,
        "# was ${STAGE}\n.a = 1",
        r"^\${HOME}$",
        "$${KEY}",
        "${{ price }} in $USD only",
        "pa$$WORD",
        "$",
        "${}",
    ] {
        assert!(!is_warned_of(value), "{value}");
    }
}

#[test]
fn nothing_is_said_once_variables_are_replaced() {
    let dir = directory(&[("a.toml", "a = '$${KEY}'")]);
    let root = loader(&dir, "a.toml").load().unwrap();
    assert!(root.unexpanded_variables().is_empty());
    assert!(!root.at("a").error("wrong").to_string().contains(FLAG));
}

#[test]
fn an_error_about_a_variable_names_the_flag() {
    let cases = [
        ("a.toml", "port = ${PORT}"),
        ("a.toml", "port = '${PORT}'"),
        ("a.yaml", "port: ${PORT}"),
        ("a.yaml", "port: $PORT"),
        ("a.json", r#"{"port": ${PORT}}"#),
    ];
    for (name, text) in cases {
        let dir = directory(&[(name, text)]);
        let loaded = Loader { interpolate_env: false, ..loader(&dir, name) }.load();
        let port = loaded.and_then(|root| Ok(root.at("port").parse::<u16>()?));
        assert_shows(port.unwrap_err(), &[FLAG]);
    }
    let unrelated = node("a = '${KEY}'\nport = 'x'", Format::Toml);
    assert!(!unrelated.at("port").error("wrong").to_string().contains(FLAG));
}

#[test]
fn a_running_program_hides_the_variables_that_are_credentials() {
    let config = r#"
        project = "${PROJECT}"
        api_key = "${A}"
        url = "https://me:${B}@${HOST}/${WORKER_KEY}?page=${PAGE}&token=${C}"
        headers = { X-Signature = "v1 ${SIGNING}", X-Stage = "${D}" }
    "#;
    let dir = directory(&[("a.toml", config)]);
    let value = |name: &str| format!("value-of-{name}");
    let root = loader(&dir, "a.toml").load_with_env(&|name| Some(value(name))).unwrap();
    let names = ["PROJECT", "A", "B", "HOST", "WORKER_KEY", "PAGE", "C", "SIGNING", "D"];
    let is_hidden = |name: &&str| root.secrets().scrub(&value(name)) == format!("SECRET[${name}]");
    let hidden: Vec<_> = names.into_iter().filter(is_hidden).collect();
    assert_eq!(hidden, ["A", "B", "WORKER_KEY", "C", "SIGNING"]);
}
