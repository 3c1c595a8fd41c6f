//! The search for application default credentials.

use std::{sync::Arc, time::Duration};

use serde_json::json;
use tokio::{io::copy_bidirectional, net::TcpStream};
use vector_gcp_client::{Code, Connection, OpenError};

use crate::{
    assert_says,
    credentials::{file, token, user},
    post,
    server::{Reply, Server, Setup, closed_port, reply},
    skip, try_open,
};

fn value(text: &'static str) -> Reply {
    reply(200, &[("metadata-flavor", "Google")], text)
}

async fn open_on(metadata: &Server, api: &Server) -> Result<Connection, OpenError> {
    let host = metadata.address.to_string();
    try_open(json!({ "endpoint": api.url() }), &[("GCE_METADATA_HOST", &host)]).await
}

/// Fails the first `outage` requests, and never says which universe it is in.
async fn metadata(outage: usize) -> Arc<Server> {
    Server::start(move |seen, number| {
        assert_eq!(seen.header("metadata-flavor"), "Google");
        Some(match seen.head.uri.path().rsplit('/').next() {
            _ if number < outage => reply(503, &[], ""),
            Some("email") => value("vm@acme.test"),
            Some("universe-domain") => return None,
            _ => token(0, 3600),
        })
    })
    .await
}

/// The auth library prefers the process's `GCE_METADATA_HOST` to the test's own mock. If that is
/// set, this runs the test in a process without it, and asserts that it passes there.
fn passes_without_metadata_variable(test: &str) -> bool {
    if std::env::var_os("GCE_METADATA_HOST").is_none() {
        return false;
    }
    let mut rerun = std::process::Command::new(std::env::current_exe().unwrap());
    rerun.args(["--exact", &format!("discovery::{test}")]).env_remove("GCE_METADATA_HOST");
    let report = String::from_utf8(rerun.output().unwrap().stdout).unwrap();
    assert!(report.contains("ok. 1 passed"), "{report}");
    true
}

#[tokio::test]
async fn the_variable_comes_before_gclouds_file_and_must_be_usable() {
    let home = tempfile::tempdir().unwrap();
    let folder = home.path().join(".config/gcloud");
    std::fs::create_dir_all(&folder).unwrap();
    let credentials = user("https://issuer.invalid").to_string();
    std::fs::write(folder.join("application_default_credentials.json"), &credentials).unwrap();
    let named = file(credentials);

    let search = async |path: &str| {
        let variables =
            [("HOME", home.path().to_str().unwrap()), ("GOOGLE_APPLICATION_CREDENTIALS", path)];
        let connection = try_open(json!({ "endpoint": "https://api.invalid" }), &variables).await;
        connection.map(|connection| connection.identity().to_string())
    };
    assert!(search("").await.unwrap().ends_with("(gcloud)"));
    let found = search(named.path().to_str().unwrap()).await.unwrap();
    assert!(found.ends_with("(GOOGLE_APPLICATION_CREDENTIALS)"));
    let absent = home.path().join("absent.json");
    assert_says(&search(absent.to_str().unwrap()).await.unwrap_err(), &["absent.json"]);
}

#[tokio::test]
async fn the_metadata_server_gives_an_identity_and_tokens() {
    if passes_without_metadata_variable("the_metadata_server_gives_an_identity_and_tokens") {
        return;
    }
    let (api, metadata) = (Server::echo(Setup::default()).await, metadata(0).await);
    let connection = open_on(&metadata, &api).await.unwrap();
    assert_eq!(connection.identity().iam_member().unwrap(), "serviceAccount:vm@acme.test");
    post(&connection).await.unwrap();
    assert_eq!(api.last().header("authorization"), "Bearer hunter2-0");
    assert!(metadata.seen().iter().all(|seen| !seen.head.uri.path().contains("universe")));
}

#[tokio::test(start_paused = true)]
async fn with_no_credentials_every_place_is_listed() {
    let (_socket, host) = closed_port();
    let home = tempfile::tempdir().unwrap();
    let variables =
        [("GCE_METADATA_HOST", &*host), ("CLOUDSDK_CONFIG", home.path().to_str().unwrap())];
    let error =
        try_open(json!({ "endpoint": "https://api.invalid" }), &variables).await.unwrap_err();
    assert_says(
        &error,
        &["credentials_path", "GOOGLE_APPLICATION_CREDENTIALS", variables[1].1, &host],
    );
}

#[tokio::test]
async fn a_machine_without_a_service_account_has_no_credentials() {
    if passes_without_metadata_variable("a_machine_without_a_service_account_has_no_credentials") {
        return;
    }
    let api = Server::echo(Setup::default()).await;
    let metadata = Server::start(|_, _| Some(reply(404, &[], ""))).await;
    assert_says(&open_on(&metadata, &api).await.unwrap_err(), &["no service account", "404"]);
}

#[tokio::test]
async fn a_metadata_outage_is_not_missing_credentials() {
    if passes_without_metadata_variable("a_metadata_outage_is_not_missing_credentials") {
        return;
    }
    let (api, metadata) = (Server::echo(Setup::default()).await, metadata(3).await);
    let connection = open_on(&metadata, &api).await.unwrap();
    assert_eq!(post(&connection).await.unwrap_err().code, Code::Unavailable);
    post(&connection).await.unwrap();
}

#[tokio::test]
async fn the_environment_names_the_universe() {
    let host = metadata(0).await.address.to_string();
    let open_in = async |options, universe| {
        let variables = [("GCE_METADATA_HOST", &*host), ("GOOGLE_CLOUD_UNIVERSE_DOMAIN", universe)];
        try_open(options, &variables).await
    };
    for options in [json!({}), json!({ "api_key": "k" }), json!({ "skip_authentication": true })] {
        let connection = open_in(options, "other.invalid").await.unwrap();
        assert_eq!(connection.endpoint().to_string(), "https://pubsub.other.invalid");
    }
    let googles = file(user("https://issuer.invalid"));
    for (options, universe, problem) in [
        (json!({ "credentials_path": googles.path() }), "other.invalid", "unset it"),
        (json!({ "endpoint": "https://x.googleapis.com" }), "other.invalid", "remove `endpoint`"),
        (json!({}), "other.invalid/path", "must be a domain"),
    ] {
        assert_says(&open_in(options, universe).await.unwrap_err(), &[problem]);
    }
}

#[tokio::test]
async fn a_metadata_server_that_starts_late_is_waited_for() {
    let (metadata, (socket, host)) = (metadata(0).await, closed_port());
    tokio::spawn(async move {
        for _ in 0..30 {
            skip(Duration::from_millis(500)).await;
        }
        let (mut client, _) = socket.listen(1).unwrap().accept().await.unwrap();
        let mut server = TcpStream::connect(metadata.address).await.unwrap();
        copy_bidirectional(&mut client, &mut server).await
    });
    let options = json!({ "endpoint": "https://api.invalid" });
    let connection = try_open(options, &[("GCE_METADATA_HOST", &host)]).await.unwrap();
    assert_eq!(connection.identity().iam_member().unwrap(), "serviceAccount:vm@acme.test");
}
