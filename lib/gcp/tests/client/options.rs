//! Rules between options, and the emulator variable.

use serde_json::{Value, json};
use vector_gcp_client::ConnectionOptions;

use crate::{SECRET, assert_says, try_open};

fn parse(json: Value) -> ConnectionOptions {
    serde_json::from_value(json).unwrap()
}

#[test]
fn contradictions_are_refused_with_the_option_to_change() {
    let remote_proxy = json!({ "http": format!("u:{SECRET}@proxy.invalid") });
    let cases = [
        (json!({ "emulator_endpoint": "h:1", "endpoint": "https://h" }), "`endpoint`"),
        (json!({ "emulator_endpoint": "h:1", "api_key": SECRET }), "`api_key`"),
        (json!({ "emulator_endpoint": "h:1", "credentials_path": "k" }), "`credentials_path`"),
        (json!({ "endpoint": "http://gateway.invalid" }), "skip_authentication"),
        (json!({ "endpoint": "http://localhost", "proxy": remote_proxy }), "skip_authentication"),
        (json!({ "api_key": format!("{SECRET}\n") }), "`api_key`"),
        (json!({ "quota_project": "a b" }), "`quota_project`"),
        (json!({ "tls": { "key_pass": SECRET } }), "`tls.crt_file`"),
        (json!({ "tls": { "server_name": "a b" } }), "`tls.server_name`"),
        (json!({ "tls": { "alpn_protocols": [""] } }), "`tls.alpn_protocols`"),
        (json!({ "proxy": { "no_proxy": ["10.*"] } }), "CIDR"),
    ];
    for (options, advice) in cases {
        assert_says(&parse(options).validate().unwrap_err(), &[advice]);
    }
    let gateway =
        parse(json!({ "endpoint": "http://gateway.invalid", "skip_authentication": true }));
    assert!(gateway.validate().is_ok() && gateway.names_foreign_host());
}

#[test]
fn secrets_survive_serialization_but_never_show() {
    let options = parse(json!({
        "api_key": SECRET, "credentials_path": json!({ "key": SECRET }).to_string(),
        "tls": { "key_pass": SECRET, "key_file": format!("-----BEGIN {SECRET}") },
        "proxy": { "https": format!("http://u:{SECRET}/@x@proxy") },
    }));
    assert!(!format!("{options:?}").contains(SECRET));
    assert_eq!(parse(serde_json::to_value(&options).unwrap()), options);

    let url = format!("socks5://u:{SECRET}@h");
    for bad in [json!({ "endpoint": url }), json!({ "proxy": { "http": url } })] {
        assert_says(&serde_json::from_value::<ConnectionOptions>(bad).unwrap_err(), &["https://"]);
    }
}

#[tokio::test]
async fn the_emulator_variable_yields_to_any_endpoint_or_credential() {
    let endpoint = async |options, address| {
        let connection = try_open(options, &[("EMULATOR_HOST", address)]).await;
        connection.map(|connection| connection.endpoint().to_string())
    };
    assert_eq!(endpoint(json!({}), "env:1").await.unwrap(), "http://env:1");
    assert_eq!(
        endpoint(json!({ "emulator_endpoint": "h:2" }), "env:1").await.unwrap(),
        "http://h:2"
    );
    assert!(endpoint(json!({ "api_key": "k" }), "env:1").await.unwrap().starts_with("https://"));
    assert_says(&endpoint(json!({}), "env").await.unwrap_err(), &["EMULATOR_HOST", "host:port"]);
}
