//! Credentials, proxies and TLS, from the config and the environment to the call.

use serde_json::json;
use vector_gcp_client::tls;
use vector_gcp_emulator::{Code, Emulator, Fault, PUBLISHER};

use crate::{
    mock::{Mock, Seen},
    pipelines::{DEAD_LETTERS, TEXT_IN, as_endpoint, emulator, schema, to_pubsub, to_tasks},
    support::{Ended, PROGRAM, Process, Scratch, TOPIC, published},
};

/// Marks every secret that a test plants.
const SECRET: &str = "hunter2";

fn token(_: &Seen, number: usize) -> (u16, String) {
    let token = format!("{SECRET}-{number}");
    (200, json!({ "access_token": token, "token_type": "Bearer", "expires_in": 3600 }).to_string())
}

/// A directory whose `user.json` gets its tokens from `issuer`.
fn with_user(config: &str, issuer: &Mock) -> Scratch {
    let scratch = Scratch::new(config);
    let user = json!({
        "type": "authorized_user", "client_id": "id", "client_secret": SECRET, "refresh_token": SECRET,
        "token_uri": format!("http://{}/token", issuer.address),
    });
    scratch.write("user.json", user.to_string());
    scratch
}

fn authenticated(emulator: &Emulator, more: &str) -> String {
    as_endpoint(
        &to_pubsub(TEXT_IN, emulator, &format!("recovery.max_backoff_secs = 0.001\n{more}")),
        "http",
    )
}

/// Starts the pipeline, logging all that it can.
fn start(scratch: &Scratch, environment: &[(&str, &str)]) -> Process {
    let mut command = scratch.command(PROGRAM, &["-vv", "-c", "pipeline.toml"]);
    Process::spawn(command.envs(environment.iter().copied()))
}

/// Gives it the rest of its input, and asserts that it has shown no secret.
async fn finish(mut process: Process, input: &str) -> Ended {
    process.feed(input).await;
    let ended = process.finish().await;
    assert!(!format!("{ended:?}").contains(SECRET), "{}", ended.stderr);
    ended
}

#[tokio::test]
async fn a_token_that_is_revoked_mid_run_is_replaced_wherever_it_came_from() {
    let cases = [
        ("credentials_path = 'user.json'", None),
        ("protocol = 'grpc'", Some("GOOGLE_APPLICATION_CREDENTIALS")),
        ("", Some("GCE_METADATA_HOST")),
    ];
    for (options, variable) in cases {
        let (emulator, mut issuer) = (emulator().await, Mock::start(token).await);
        emulator.grant_only(PUBLISHER);
        let config = authenticated(&emulator, &format!("quota_project = 'payer'\n{options}"));
        let scratch = with_user(&format!("healthchecks.require_healthy = true\n{config}"), &issuer);
        let value =
            if variable == Some("GCE_METADATA_HOST") { &issuer.address } else { "user.json" };
        let mut process = start(&scratch, variable.map(|name| (name, value)).as_slice());
        process.feed("a\n").await;
        emulator.wait_for(|counters| counters.messages == 1).await.unwrap();

        let issued = issuer.seen(1).await.len();
        emulator.require_tokens((issued..issued + 10).map(|number| format!("{SECRET}-{number}")));
        finish(process, "b\n").await.assert(0, &["UNAUTHENTICATED"]);
        assert_eq!(published(&emulator), ["a", "b"]);
        assert!(
            emulator.calls().iter().all(|call| call.header("x-goog-user-project") == Some("payer"))
        );
    }
}

#[tokio::test]
async fn without_credentials_the_error_lists_what_was_tried() {
    let (emulator, metadata) = (emulator().await, Mock::start(|_, _| (404, String::new())).await);
    let scratch = Scratch::new(&authenticated(&emulator, ""));
    let ended = finish(start(&scratch, &[("GCE_METADATA_HOST", &metadata.address)]), "").await;
    ended.assert(
        78,
        &[
            "`credentials_path`",
            "GOOGLE_APPLICATION_CREDENTIALS",
            "application_default_credentials.json",
            "metadata server",
        ],
    );
    assert_eq!(emulator.counters().connections, 0);
}

#[tokio::test]
async fn tokens_and_messages_go_through_the_proxy_or_the_config_is_refused() {
    let (emulator, mut issuer) = (emulator().await, Mock::start(token).await);
    let answer = |seen: &Seen, n| {
        if seen.uri().path() == "/token" { token(seen, n) } else { (200, "{}".into()) }
    };
    let mut proxy = Mock::start(answer).await;
    let url = format!("http://ann:{SECRET}@{}", proxy.address);
    let config = authenticated(&emulator, "credentials_path = 'user.json'\nhealthcheck = false");
    let scratch = with_user(&config, &issuer);
    finish(start(&scratch, &[("http_proxy", &url)]), "a\n").await.assert(0, &[]);

    scratch.configure(&format!("proxy.http = '{url}'\n{config}"));
    finish(start(&scratch, &[]), "a\n").await.assert(78, &["set HTTP_PROXY"]);
    scratch.configure(&format!(
        "proxy.http = '{url}'\n{}",
        authenticated(&emulator, "api_key = 'k'\nhealthcheck = false")
    ));
    finish(start(&scratch, &[]), "a\n").await.assert(0, &[]);

    let seen = proxy.seen(3).await;
    let publish = format!("/v1/{TOPIC}:publish");
    assert_eq!(
        seen.iter().map(|it| it.uri().path()).collect::<Vec<_>>(),
        ["/token", &publish, &publish]
    );
    assert!(seen.iter().all(|request| request.headers().contains_key("proxy-authorization")));
    assert_eq!((emulator.counters().connections, issuer.seen(0).await.len()), (0, 0));
}

#[tokio::test]
async fn a_tls_endpoint_is_reached_only_if_its_certificate_is_trusted() {
    let identity = rcgen::generate_simple_self_signed(["pubsub.test".into()]).unwrap();
    let both = identity.cert.pem() + &identity.signing_key.serialize_pem();
    let (chain, key) = tls::load_identity(&both.as_str().into(), None, None).unwrap();
    let server = rustls::ServerConfig::builder_with_provider(tls::provider());
    let server = server.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let emulator = Emulator::builder().tls(server.with_single_cert(chain, key).unwrap());
    let emulator = emulator.start().await.unwrap();

    for protocol in ["grpc", "http"] {
        for (trust, code) in [("tls.ca_file = 'ca.pem'", 0), ("", 1)] {
            let options = format!(
                "protocol = '{protocol}'\napi_key = '{SECRET}'\nrequest.retry_attempts = 0\ntls.server_name = 'pubsub.test'\n{trust}"
            );
            let scratch =
                Scratch::new(&as_endpoint(&to_pubsub(TEXT_IN, &emulator, &options), "https"));
            scratch.write("ca.pem", identity.cert.pem());
            finish(start(&scratch, &[]), "a\n")
                .await
                .assert(code, &["certificate"][..code as usize]);
        }
    }
    assert_eq!(published(&emulator), ["a", "a"]);
    assert_eq!(emulator.calls()[0].header("x-goog-api-key"), Some(SECRET));
}

#[tokio::test]
async fn no_secret_shows_when_a_server_quotes_it_or_its_line_is_in_error() {
    let emulator = emulator().await;
    let issuer = Mock::start(|seen, _| (400, String::from_utf8_lossy(seen.body()).into())).await;
    let tasks = |more: &str| {
        let options = format!(
            "http.url = 'https://worker.test/'\nrecovery.max_attempts = 1\n{more}\n{DEAD_LETTERS}"
        );
        with_user(&as_endpoint(&to_tasks(emulator.address(), &options), "http"), &issuer)
    };
    let event = "{\"message\":\"bad\"}\n";
    let keyed = format!("api_key = '{SECRET}-key'\nhttp.headers.X-Key = '{SECRET}-header'");

    emulator.set_faults(schema);
    finish(start(&tasks("credentials_path = 'user.json'"), &[]), event)
        .await
        .assert(1, &["no token"]);
    for mistake in [
        format!("api_key = ['{SECRET}']"),
        format!("api_key = 'k'\nhttp.headers = {{ Host = 'h', X-Key = '{SECRET}' }}"),
        format!("api_key = 'k'\nhttp.headers.X-Key = '{SECRET}%'"),
        format!("proxy.https = 'socks5://ann:{SECRET}@{}'", issuer.address),
    ] {
        finish(start(&tasks(&mistake), &[]), "").await.assert(78, &["pipeline.toml:"]);
    }
    for (code, exit) in [(Code::PermissionDenied, 1), (Code::InvalidArgument, 0)] {
        emulator.set_faults(move |call| {
            let (key, task) = (call.header("x-goog-api-key"), call.task.as_ref()?);
            Some(Fault::refuse(code, format!("Refused {key:?} with {task:?}")))
        });
        let scratch = tasks(&keyed);
        finish(start(&scratch, &[]), event).await.assert(exit, &["<redacted>"]);
        assert!(exit == 1 || !scratch.read("dead.ndjson").contains(SECRET));
    }
}
