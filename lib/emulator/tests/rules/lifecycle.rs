use std::sync::{Arc, mpsc};

use googleapis_tonic_google_pubsub_v1::google::pubsub::v1::PublishResponse;
use rustls::{ClientConfig, RootCertStore, ServerConfig, pki_types::PrivateKeyDer};
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tokio_rustls::TlsConnector;
use vector_gcp_emulator::{Code, Emulator, Retention, StartError};

use crate::{TOPIC, client::start};

#[tokio::test]
async fn only_loopback_is_served() {
    // A documentation address, which no machine has and so none could bind.
    let started = Emulator::builder().address(([192, 0, 2, 1], 0).into()).start().await;
    assert!(matches!(started, Err(StartError::NotLoopback { .. })));
}

#[tokio::test]
async fn dropping_frees_the_port_and_closes_connections() {
    let emulator = Emulator::builder().start().await.unwrap();
    let address = emulator.address();
    let mut stream = TcpStream::connect(address).await.unwrap();
    emulator.wait_for(|counters| counters.connections == 1).await.unwrap();
    drop(emulator);

    let (_emulator, client) = start(Emulator::builder().address(address).topic(TOPIC)).await;
    assert_eq!(stream.read(&mut [0]).await.unwrap(), 0);
    assert!(client.publish(&[""]).await.unwrap().is(Code::Ok));
}

#[tokio::test]
async fn the_observer_sees_what_is_not_kept() {
    let (sender, lines) = mpsc::channel();
    let builder = Emulator::builder()
        .retention(Retention::Nothing)
        .observer(move |stored| sender.send(json!(stored)).unwrap());
    let (emulator, client) = start(builder).await;
    client.rest("PUT", &format!("v1/{TOPIC}"), json!({})).await;
    let body = json!({"messages": [{"data": "aGk="}, {"data": "/w=="}]});
    let (_, reply) = client.rest("POST", &format!("v1/{TOPIC}:publish"), body).await;

    let expected = [
        json!({"type": "topic", "name": TOPIC}),
        json!({"type": "message", "topic": TOPIC, "id": reply["messageIds"][0], "data": "hi"}),
        json!({"type": "message", "topic": TOPIC, "id": reply["messageIds"][1], "data_base64": "/w=="}),
    ];
    assert_eq!(lines.try_iter().collect::<Vec<_>>(), expected);
    assert!(emulator.messages().is_empty() && emulator.calls().is_empty());
}

#[tokio::test]
async fn counting_returns_an_id_for_each_message() {
    let (emulator, client) =
        start(Emulator::builder().every_topic_exists().retention(Retention::Counts)).await;
    let reply: PublishResponse = client.publish(&[""; 1000]).await.unwrap().decode();
    assert_eq!(reply.message_ids.len(), 1000);
    let body = json!({"messages": [{"attributes": {"a": "\"},{"}}, {"data": "aGk="}]});
    let (_, reply) = client.rest("POST", &format!("v1/{TOPIC}:publish"), body).await;
    assert_eq!(reply["messageIds"].as_array().unwrap().len(), 2);

    let counters = emulator.counters();
    assert_eq!((counters.messages, counters.calls), (1002, 2));
    assert!(counters.wire_bytes > 9000);
}

#[tokio::test]
async fn tls_is_served_with_alpn() {
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let certificate = identity.cert.der().clone();
    let key = PrivateKeyDer::try_from(identity.signing_key.serialize_der()).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let server = ServerConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.clone()], key);
    let emulator = Emulator::builder().topic(TOPIC).tls(server.unwrap()).start().await.unwrap();

    let mut roots = RootCertStore::empty();
    roots.add(certificate).unwrap();
    let mut config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    let stream = TcpStream::connect(emulator.address()).await.unwrap();
    let connector = TlsConnector::from(Arc::new(config));
    let mut stream = connector.connect("localhost".try_into().unwrap(), stream).await.unwrap();
    assert!(stream.get_ref().1.alpn_protocol().is_some());

    let request =
        format!("GET /v1/{TOPIC} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n");
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).await.unwrap();
    assert!(response.starts_with("HTTP/1.1 200"), "{response}");
}
