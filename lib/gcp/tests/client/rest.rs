//! REST calls.

use std::io::Read;

use http::{Method, Version};
use serde_json::json;
use vector_gcp_client::{Code, Compression, RestClient, Status};

use crate::{
    TIMEOUT, assert_says, open, post,
    server::{Server, Setup, closed_port, reply},
    skip,
};

#[tokio::test]
async fn bodies_are_compressed_and_paths_sent_as_given() {
    let server = Server::echo(Setup::default()).await;
    let client = RestClient::new(open(server.as_emulator()).await, TIMEOUT, Compression::Gzip);
    client.call(Method::PUT, "/v1/a%25b:publish", r#"{"a":1}"#.into()).await.unwrap();
    let seen = server.last();
    assert_eq!((&seen.head.method, seen.head.version), (&Method::PUT, Version::HTTP_11));
    assert_eq!(seen.head.uri, "/v1/a%25b:publish");
    assert_eq!(seen.header("content-type"), "application/json");
    assert_eq!(seen.header("content-encoding"), "gzip");
    let mut body = String::new();
    flate2::read::GzDecoder::new(&seen.body[..]).read_to_string(&mut body).unwrap();
    assert_eq!(body, r#"{"a":1}"#);

    client.call(Method::GET, "/v1/t", "".into()).await.unwrap();
    assert_eq!(server.last().header("content-encoding"), "");
    assert!(server.last().body.is_empty());
}

#[tokio::test]
async fn failures_become_statuses() {
    let server = Server::start(|_, number| {
        Some(match number {
            0 => reply(404, &[], r#"{"error":{"message":"no topic","status":"NOT_FOUND"}}"#),
            1 => reply(413, &[], ""),
            _ => reply(200, &[], vec![b' '; 5 << 20]),
        })
    })
    .await;
    let connection = open(server.as_emulator()).await;
    assert_eq!(post(&connection).await, Err(Status::new(Code::NotFound, "no topic")));
    assert_eq!(post(&connection).await.unwrap_err().code, Code::InvalidArgument);
    assert_says(&post(&connection).await.unwrap_err(), &["larger than"]);

    let (_socket, address) = closed_port();
    let error = post(&open(json!({ "emulator_endpoint": address })).await).await.unwrap_err();
    assert_says(&error, &["UNAVAILABLE: cannot connect", &address, "refused"]);
}

#[tokio::test]
async fn a_silent_server_exceeds_the_deadline() {
    let server = Server::start(|_, _| None).await;
    let connection = open(server.as_emulator()).await;
    let (outcome, ()) = tokio::join!(post(&connection), async {
        server.wait_for(1).await;
        skip(TIMEOUT * 2).await;
    });
    assert_eq!(outcome.unwrap_err().code, Code::DeadlineExceeded);
}
