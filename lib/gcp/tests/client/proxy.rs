//! Proxies, from the options and from the environment.

use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
};
use vector_gcp_client::ProxyOptions;

use crate::{
    SECRET, assert_says, call,
    credentials::{file, user},
    goaway::{await_calls, settings},
    grpc, open, post,
    relay::Relay,
    server::{Server, Setup, closed_port},
    tls::Authority,
    try_open,
};

/// `ann` and `hunter2@/`.
const LOGIN: (&str, &str) = ("ann:hunter2%40%2F", "Basic YW5uOmh1bnRlcjJALw==");

#[tokio::test]
async fn tls_goes_through_a_tunnel_with_the_login_outside_it() {
    let authority = Authority::new();
    let server = authority.server("127.0.0.1").await;
    let proxy = Relay::start(server.address, Some("200 Connection established")).await;
    let connection = open(json!({
        "endpoint": format!("https://{}", server.address), "api_key": "key",
        "tls": { "ca_file": authority.pem() },
        "proxy": { "https": format!("http://{}@{}", LOGIN.0, proxy.address) },
    }))
    .await;
    post(&connection).await.unwrap();
    call(&grpc(connection)).await.unwrap();

    let heads = proxy.heads.lock().unwrap();
    assert_eq!(heads.len(), 2);
    assert!(heads[0].starts_with(&format!("CONNECT {} HTTP/1.1", server.address)));
    assert!(heads[0].contains(LOGIN.1));
    assert!(server.seen().iter().all(|seen| seen.header("proxy-authorization").is_empty()));
}

#[tokio::test]
async fn plain_rest_is_forwarded_in_absolute_form_even_by_a_tls_proxy() {
    let (authority, (_socket, target)) = (Authority::new(), closed_port());
    let plain = Server::echo(Setup::default()).await;
    for (scheme, proxy) in [("http", plain), ("https", authority.server("127.0.0.1").await)] {
        let options = json!({
            "emulator_endpoint": target, "tls": { "ca_file": authority.pem() },
            "proxy": { "http": format!("{scheme}://{}@{}", LOGIN.0, proxy.address) },
        });
        post(&open(options).await).await.unwrap();
        assert_eq!(proxy.last().head.uri.to_string(), format!("http://{target}/v1/echo"));
        assert_eq!(proxy.last().header("proxy-authorization"), LOGIN.1);
    }
}

#[tokio::test]
async fn a_greeting_that_arrives_with_the_proxys_reply_is_not_lost() {
    let (proxy, (_socket, target)) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), closed_port());
    let options =
        json!({ "emulator_endpoint": target, "proxy": { "http": proxy.local_addr().unwrap() } });
    let client = grpc(open(options).await);
    let serve = async {
        let (mut stream, _) = proxy.accept().await.unwrap();
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.push(stream.read_u8().await.unwrap());
        }
        stream.write_all(&[b"HTTP/1.1 200 OK\r\n\r\n", &settings()[..]].concat()).await.unwrap();
        await_calls(&mut stream, 1).await;
    };
    tokio::select! {
        outcome = call(&client) => panic!("the call was never sent: {outcome:?}"),
        () = serve => {}
    }
}

#[tokio::test]
async fn a_refusing_proxy_is_named_without_its_password() {
    let server = Server::echo(Setup::default()).await;
    let proxy = Relay::start(server.address, Some("407 Who")).await;
    let url = format!("ann:{SECRET}@{}", proxy.address);
    let connection = open(json!({ "emulator_endpoint": server.address, "proxy": { "http": url } }));
    let error = call(&grpc(connection.await)).await.unwrap_err();
    assert_says(&error, &["UNAVAILABLE", "authorization required", &proxy.address.to_string()]);
}

#[tokio::test]
async fn options_come_before_lower_case_variables_and_those_before_upper_case() {
    let server = Server::echo(Setup::default()).await;
    let proxy = Relay::start(server.address, Some("200 OK")).await;
    let (url, (_socket, dead)) = (proxy.address.to_string(), closed_port());
    let is_proxied = async |options: Value, variables: &[(&str, &str)]| {
        call(&grpc(try_open(options, variables).await.unwrap())).await.unwrap();
        proxy.heads.lock().unwrap().pop().is_some()
    };
    let with = |proxy: Value| json!({ "endpoint": server.url(), "api_key": "k", "proxy": proxy });

    assert!(is_proxied(with(json!({})), &[("HTTP_PROXY", &url)]).await);
    assert!(is_proxied(with(json!({})), &[("http_proxy", &url), ("HTTP_PROXY", &dead)]).await);
    assert!(is_proxied(with(json!({ "http": url })), &[("http_proxy", &dead)]).await);
    assert!(!is_proxied(with(json!({ "http": url })), &[("no_proxy", "127.0.0.0/8")]).await);
    for direct in [json!({ "enabled": false }), json!({ "no_proxy": [server.address] })] {
        assert!(!is_proxied(with(direct), &[("http_proxy", &url)]).await);
    }
    assert!(!is_proxied(server.as_emulator(), &[("http_proxy", &url)]).await);
}

#[tokio::test]
async fn a_proxy_that_token_requests_would_bypass_is_refused() {
    let credentials = file(user("https://issuer.invalid/token"));
    let options = json!({
        "endpoint": "https://api.invalid", "credentials_path": credentials.path(),
        "proxy": { "https": format!("http://ann:{SECRET}@proxy.invalid:3128") },
    });
    let error = try_open(options.clone(), &[]).await.unwrap_err();
    assert_says(&error, &["HTTPS_PROXY", "issuer.invalid"]);
    try_open(options, &[("HTTPS_PROXY", "http://proxy.invalid:3128/")]).await.unwrap();
}

#[tokio::test]
async fn credentials_do_not_cross_a_remote_proxy_in_plaintext() {
    let (_socket, address) = closed_port();
    let options = json!({ "endpoint": format!("http://{address}"), "api_key": SECRET });
    let error = try_open(options, &[("http_proxy", "proxy.invalid:3128")]).await.unwrap_err();
    assert_says(&error, &["plaintext", "no_proxy", "skip_authentication"]);
}

#[test]
fn a_components_settings_override_the_global_ones() {
    let parse = |json| serde_json::from_value::<ProxyOptions>(json).unwrap();
    let global = parse(json!({ "http": "g:1", "https": "g:2", "no_proxy": "a, b" }));
    let merged = parse(json!({ "https": "c:3" })).or(&global);
    assert_eq!(merged, parse(json!({ "http": "g:1", "https": "c:3", "no_proxy": ["a", "b"] })));
    assert!(!merged.or(&parse(json!({ "enabled": false }))).enabled);
}
