//! The `tls` options, on real handshakes.

use std::sync::Arc;

use pkcs8::{LineEnding, PrivateKeyInfoRef, pkcs5::pbes2};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{ServerConfig, server::WebPkiClientVerifier};
use serde_json::{Value, json};
use vector_gcp_client::{Status, tls};

use crate::{
    SECRET, assert_says, call,
    credentials::file,
    grpc, open, post,
    server::{Server, Setup},
    try_open,
};

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new() -> Self {
        Self::with(CertificateParams::new(["self.test".to_owned()]).unwrap())
    }

    fn with(mut params: CertificateParams) -> Self {
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "authority");
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    fn issue(&self, name: &str) -> (String, KeyPair) {
        let (params, key) =
            (CertificateParams::new([name.to_owned()]), KeyPair::generate().unwrap());
        (params.unwrap().signed_by(&key, &self.0).unwrap().pem(), key)
    }

    pub async fn server(&self, name: &str) -> Arc<Server> {
        let (certificate, key) = self.issue(name);
        serve(&certificate, &key, None).await
    }
}

async fn serve(certificate: &str, key: &KeyPair, clients: Option<&Authority>) -> Arc<Server> {
    let both = format!("{certificate}{}", key.serialize_pem());
    let (chain, key) = tls::load_identity(&both.as_str().into(), None, None).unwrap();
    let verifier = clients.map_or_else(WebPkiClientVerifier::no_client_auth, |authority| {
        let roots = tls::load_roots(&authority.pem().as_str().into()).unwrap();
        WebPkiClientVerifier::builder_with_provider(roots.into(), tls::provider()).build().unwrap()
    });
    let mut config = ServerConfig::builder_with_provider(tls::provider())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier)
        .with_single_cert(chain, key)
        .unwrap();
    config.alpn_protocols = vec!["h2".into(), "http/1.1".into()];
    Server::echo(Setup { tls: Some(Arc::new(config).into()), ..Setup::default() }).await
}

fn options(server: &Server, tls: Value) -> Value {
    json!({ "endpoint": format!("https://{}", server.address), "api_key": SECRET, "tls": tls })
}

/// Makes a call over each protocol.
async fn reach(server: &Server, tls: Value) -> Result<(), Status> {
    let connection = open(options(server, tls)).await;
    call(&grpc(connection.clone())).await.and(post(&connection).await).map(drop)
}

#[tokio::test]
async fn a_server_needs_a_trusted_authority_unless_that_is_waived() {
    let authority = Authority::new();
    let server = authority.server("127.0.0.1").await;
    let stranger = json!({ "ca_file": Authority::new().pem(), "verify_hostname": false });
    assert_says(&reach(&server, stranger).await.unwrap_err(), &["UNAVAILABLE", "certificate"]);
    assert!(server.seen().is_empty());

    reach(&server, json!({ "ca_file": authority.pem().replace('\n', "\r\n  ") })).await.unwrap();
    reach(&server, json!({ "verify_certificate": false })).await.unwrap();
}

#[tokio::test]
async fn a_server_needs_the_right_name_unless_that_is_waived() {
    let authority = Authority::new();
    let (server, ca) = (authority.server("api.test").await, file(authority.pem()));
    let ca = ca.path();
    assert_says(&reach(&server, json!({ "ca_file": ca })).await.unwrap_err(), &["not valid for"]);
    reach(&server, json!({ "ca_file": ca, "server_name": "api.test" })).await.unwrap();
    reach(&server, json!({ "ca_file": ca, "verify_hostname": false })).await.unwrap();
}

#[tokio::test]
async fn a_self_signed_authority_may_serve_if_it_is_named_and_current() {
    let mut expired = CertificateParams::new(["self.test".to_owned()]).unwrap();
    expired.not_after = rcgen::date_time_ymd(2001, 1, 1);
    for (authority, current) in [(Authority::new(), true), (Authority::with(expired), false)] {
        let server = serve(&authority.pem(), authority.0.key(), None).await;
        let trusting = |ca: &Authority| json!({ "ca_file": ca.pem(), "server_name": "self.test" });
        assert_eq!(reach(&server, trusting(&authority)).await.is_ok(), current);
        assert!(reach(&server, trusting(&Authority::new())).await.is_err());
    }
}

#[tokio::test]
async fn a_client_certificate_may_have_an_encrypted_key() {
    let authority = Authority::new();
    let (certificate, key) = authority.issue("127.0.0.1");
    let server = serve(&certificate, &key, Some(&authority)).await;
    assert!(reach(&server, json!({ "ca_file": authority.pem() })).await.is_err());

    let cipher =
        pbes2::Parameters::generate_pbkdf2_sha256_aes256cbc(16, &[1; 16], [2; 16]).unwrap();
    let plain = PrivateKeyInfoRef::try_from(key.serialized_der()).unwrap();
    let encrypted = plain.encrypt_with_params(cipher, SECRET).unwrap();
    let encrypted = encrypted.to_pem("ENCRYPTED PRIVATE KEY", LineEnding::LF).unwrap();
    let with = |key: &str, pass: Option<&str>| json!({ "ca_file": authority.pem(), "crt_file": certificate, "key_file": key, "key_pass": pass });
    reach(&server, with(&key.serialize_pem(), None)).await.unwrap();
    reach(&server, with(&encrypted, Some(SECRET))).await.unwrap();

    let garbage = format!("-----BEGIN PRIVATE KEY-----\n{SECRET}");
    for (tls, advice) in
        [(with(&encrypted, Some("no")), "key_pass"), (with(&garbage, None), "openssl")]
    {
        assert_says(&try_open(options(&server, tls), &[]).await.unwrap_err(), &[advice]);
    }
}

#[tokio::test]
async fn alpn_never_settles_on_the_other_http_version() {
    let authority = Authority::new();
    let server = authority.server("127.0.0.1").await;
    let offering = |list: &[&str]| json!({ "ca_file": authority.pem(), "alpn_protocols": list });
    reach(&server, offering(&["h2", "http/1.1"])).await.unwrap();
    assert_says(&reach(&server, offering(&["h2"])).await.unwrap_err(), &["alpn_protocols"]);
}

#[tokio::test]
async fn a_large_message_crosses_tls_whole() {
    let authority = Authority::new();
    let server = authority.server("127.0.0.1").await;
    let client = grpc(open(options(&server, json!({ "ca_file": authority.pem() }))).await);
    let message = [(0..3_000_000).map(|index| (index % 251) as u8).collect()];
    assert!(client.call("/s/M", ("name", "x"), &message).await.unwrap() == message[0]);
}
