//! Each kind of credentials, from the file to the header.

use std::sync::Arc;

use serde_json::{Value, json};
use tempfile::NamedTempFile;
use vector_gcp_client::Connection;

use crate::{
    SECRET, assert_says, call, grpc, open, post,
    server::{Reply, Server, Setup, reply},
    try_open,
};

const ROBOT: &str = "robot@acme.iam.gserviceaccount.com";

pub fn file(content: impl ToString) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, content.to_string()).unwrap();
    file
}

pub fn user(token_uri: &str) -> Value {
    json!({
        "type": "authorized_user", "account": "ann@acme.test", "client_id": "id",
        "client_secret": SECRET, "refresh_token": SECRET, "token_uri": token_uri,
    })
}

/// A reply that suits every token endpoint.
pub fn token(number: usize, expires_in: u64) -> Reply {
    let body = json!({
        "access_token": format!("{SECRET}-{number}"), "token_type": "Bearer",
        "expires_in": expires_in, "issued_token_type": "access_token",
        "accessToken": format!("{SECRET}-{number}"), "expireTime": "2999-01-01T00:00:00Z",
    });
    reply(200, &[("metadata-flavor", "Google")], body.to_string())
}

pub async fn issuer() -> Arc<Server> {
    Server::start(|_, number| Some(token(number, 3600))).await
}

pub async fn open_with(credentials: impl ToString, api: &Server) -> Connection {
    let file = file(credentials);
    open(json!({ "endpoint": api.url(), "credentials_path": file.path() })).await
}

fn key(private_key: &str) -> Value {
    json!({
        "type": "service_account", "client_email": ROBOT, "project_id": "acme",
        "private_key_id": "1", "private_key": private_key,
    })
}

fn rsa_key() -> Value {
    key(&rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap().serialize_pem())
}

fn impersonation_url(issuer: &Server) -> String {
    format!("{}/v1/projects/-/serviceAccounts/{ROBOT}:generateAccessToken", issuer.url())
}

#[tokio::test]
async fn a_key_that_powershell_saved_as_utf_16_is_read() {
    let (text, file) = (format!("\u{feff}{}", rsa_key()), file(""));
    std::fs::write(&file, Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes))).unwrap();
    let connection =
        open(json!({ "endpoint": "https://api.invalid", "credentials_path": file.path() })).await;
    assert!(connection.identity().to_string().contains(ROBOT));
}

#[tokio::test]
async fn a_key_with_a_bom_signs_its_own_token() {
    let api = Server::echo(Setup::default()).await;
    let connection = open_with(format!("\u{feff}{}", rsa_key()), &api).await;
    assert_eq!(connection.identity().iam_member(), Some(format!("serviceAccount:{ROBOT}")));
    assert!(
        connection.identity().to_string().starts_with(&format!("service account {ROBOT} from"))
    );
    call(&grpc(connection)).await.unwrap();
    let claims = api.last().header("authorization").split('.').nth(1).unwrap().to_owned();
    let claims = base64_simd::URL_SAFE_NO_PAD.decode_to_vec(claims).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&claims).unwrap()["iss"], ROBOT);
}

#[tokio::test]
async fn refresh_tokens_are_exchanged() {
    for kind in ["authorized_user", "external_account_authorized_user"] {
        let (api, issuer) = (Server::echo(Setup::default()).await, issuer().await);
        let mut credentials = user(&issuer.url());
        credentials["type"] = kind.into();
        credentials["token_url"] = issuer.url().into();
        post(&open_with(credentials, &api).await).await.unwrap();
        assert_eq!(api.last().header("authorization"), "Bearer hunter2-0");
    }
}

#[tokio::test]
async fn an_external_account_exchanges_its_subject_token_and_impersonates() {
    let (api, issuer) = (Server::echo(Setup::default()).await, issuer().await);
    let subject = file("subject-jwt");
    let credentials = json!({
        "type": "external_account", "audience": "pool", "subject_token_type": "jwt",
        "token_url": issuer.url(), "credential_source": { "file": subject.path() },
        "service_account_impersonation_url": impersonation_url(&issuer),
    });
    let connection = open_with(credentials, &api).await;
    assert_eq!(connection.identity().iam_member(), Some(format!("serviceAccount:{ROBOT}")));
    post(&connection).await.unwrap();
    assert!(String::from_utf8_lossy(&issuer.seen()[0].body).contains("subject_token=subject-jwt"));
    assert_eq!(api.last().header("authorization"), "Bearer hunter2-1");
}

#[tokio::test]
async fn impersonation_presents_the_sources_token_to_iam_alone() {
    let (api, issuer) = (Server::echo(Setup::default()).await, issuer().await);
    let credentials = json!({
        "type": "impersonated_service_account", "source_credentials": user(&issuer.url()),
        "service_account_impersonation_url": impersonation_url(&issuer),
    });
    post(&open_with(credentials, &api).await).await.unwrap();
    assert_eq!(issuer.last().header("authorization"), "Bearer hunter2-0");
    assert_eq!(api.last().header("authorization"), "Bearer hunter2-1");
}

#[tokio::test]
async fn an_api_key_is_a_header_and_is_hidden_when_quoted_back() {
    let api = Server::start(|seen, _| {
        let message = format!("key {} is suspended", seen.header("x-goog-api-key"));
        Some(reply(200, &[("grpc-status", "7"), ("grpc-message", &message)], ""))
    })
    .await;
    let client = grpc(open(json!({ "endpoint": api.url(), "api_key": SECRET })).await);
    assert_says(&call(&client).await.unwrap_err(), &["key <redacted> is suspended"]);
    assert!(!format!("{client:?}").contains(SECRET));
}

#[tokio::test]
async fn the_quota_project_comes_from_the_option_then_the_environment_then_the_file() {
    let (api, issuer) = (Server::echo(Setup::default()).await, issuer().await);
    let mut credentials = user(&issuer.url());
    credentials["quota_project_id"] = "file".into();
    let file = file(credentials);
    for (option, variable, expected) in
        [(Some("option"), "env", "option"), (None, "env", "env"), (None, "", "file")]
    {
        let options = json!({ "endpoint": api.url(), "credentials_path": file.path(), "quota_project": option });
        let connection = try_open(options, &[("GOOGLE_CLOUD_QUOTA_PROJECT", variable)]).await;
        post(&connection.unwrap()).await.unwrap();
        assert_eq!(api.last().header("x-goog-user-project"), expected);
    }
}

#[tokio::test]
async fn an_unusable_file_is_explained_but_not_quoted() {
    let mut mistyped = user("https://issuer.invalid");
    mistyped["refresh_token"] = json!([SECRET]);
    let cases = [
        (SECRET.to_owned(), "not JSON"),
        (json!(SECRET).to_string(), "`type`"),
        (json!({ "type": "service_account", "private_key": SECRET }).to_string(), "client_email"),
        (key(&format!("-----BEGIN PRIVATE KEY-----\\n{SECRET}")).to_string(), "private key PEM"),
        (mistyped.to_string(), "invalid type"),
        (user("http://issuer.invalid").to_string(), "plaintext"),
    ];
    for (content, reason) in cases {
        let file = file(content);
        let outcome = try_open(json!({ "credentials_path": file.path() }), &[]).await;
        assert_says(&outcome.unwrap_err(), &[reason]);
    }
    let pasted = json!({ "credentials_path": key(SECRET).to_string() });
    assert_says(&try_open(pasted, &[]).await.unwrap_err(), &["<inline text>"]);
}

#[tokio::test]
async fn another_universes_key_never_goes_to_googleapis_com() {
    let mut key = rsa_key();
    key["universe_domain"] = "sovereign.invalid".into();
    let file = file(key);
    let connection = open(json!({ "credentials_path": file.path() })).await;
    assert_eq!(connection.endpoint().to_string(), "https://pubsub.sovereign.invalid");

    let options =
        json!({ "credentials_path": file.path(), "endpoint": "https://x.googleapis.com" });
    assert_says(&try_open(options, &[]).await.unwrap_err(), &["sovereign.invalid"]);
}
