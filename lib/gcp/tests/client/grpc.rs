//! What a gRPC call sends, and how replies are read.

use bytes::Bytes;
use serde_json::json;
use vector_gcp_client::{Code, Compression, GrpcClient, PoolSize, Status};

use crate::{
    TIMEOUT, assert_says, call, grpc, open,
    server::{Reply, Server, Setup, closed_port, grpc_reply, reply},
};

async fn outcome_of(answer: fn() -> Reply) -> Status {
    let server = Server::start(move |_, _| Some(answer())).await;
    call(&grpc(open(server.as_emulator()).await)).await.unwrap_err()
}

#[tokio::test]
async fn a_call_carries_its_routing_deadline_and_prefix() {
    let server = Server::echo(Setup::default()).await;
    let options = json!({ "endpoint": server.url() + "/gcp/", "skip_authentication": true });
    let client = grpc(open(options).await);
    let parts = ["a".into(), "".into(), "bc".into()];
    assert_eq!(client.call("/s/M", ("topic", "p/t%+~ é"), &parts).await.unwrap(), "abc");

    let seen = server.last();
    assert_eq!(seen.head.uri.path(), "/gcp/s/M");
    assert_eq!(seen.body, "\0\0\0\0\x03abc");
    assert_eq!(seen.header("x-goog-request-params"), "topic=p%2Ft%25%2B~%20%C3%A9");
    assert_eq!(seen.header("grpc-timeout"), "20000m");
    assert_eq!(seen.header("te"), "trailers");
    assert_eq!(seen.header("authorization"), "");
    assert!(seen.header("user-agent").starts_with("vector-gcp/"));
}

#[tokio::test(flavor = "multi_thread")]
async fn large_messages_of_many_parts_arrive_whole() {
    let server = Server::echo(Setup::default()).await;
    let parts: Vec<Bytes> = (0..2500).map(|size| vec![size as u8; size].into()).collect();
    for compression in [Compression::None, Compression::Gzip] {
        let connection = open(server.as_emulator()).await;
        let client = GrpcClient::new(connection, PoolSize::Growing, TIMEOUT, compression);
        let calls = (0..4).map(|_| client.call("/s/M", ("name", "x"), &parts));
        for echoed in futures::future::join_all(calls).await {
            assert!(echoed.unwrap() == parts.concat());
        }
        let gzip = compression == Compression::Gzip;
        assert_eq!(server.last().header("grpc-encoding") == "gzip", gzip);
        assert_eq!(server.last().body.len() < 1 << 20, gzip);
    }
}

#[tokio::test]
async fn a_failure_is_read_from_headers_or_trailers() {
    let trailers_only =
        || reply(200, &[("grpc-status", "5"), ("grpc-message", "no%20%C3%A9%")], "");
    assert_eq!(outcome_of(trailers_only).await, Status::new(Code::NotFound, "no é%"));
    assert_eq!(outcome_of(|| grpc_reply("\0\0\0\0\0", "8")).await.code, Code::ResourceExhausted);
    assert_eq!(outcome_of(|| grpc_reply("", "99")).await.code, Code::Unknown);
}

#[tokio::test]
async fn only_ok_with_one_whole_message_is_success() {
    let answers: [fn() -> Reply; 5] = [
        || reply(200, &[], "\0\0\0\0\0"),
        || reply(200, &[("grpc-status", "0")], ""),
        || grpc_reply("", "0"),
        || grpc_reply("\0\0\0\0\x09short", "0"),
        || grpc_reply(vec![0; 5 << 20], "0"),
    ];
    for answer in answers {
        assert!(outcome_of(answer).await.code.is_transient());
    }
}

#[tokio::test]
async fn a_gateways_http_errors_are_classified() {
    assert_says(&outcome_of(|| reply(502, &[], "<html>")).await, &["UNAVAILABLE", "502"]);
    assert_says(&outcome_of(|| reply(404, &[], "<html>")).await, &["UNIMPLEMENTED", "`endpoint`"]);
}

#[tokio::test]
async fn a_refused_connection_names_the_address_and_cause() {
    let (_socket, address) = closed_port();
    let client = grpc(open(json!({ "emulator_endpoint": address })).await);
    for outcome in futures::future::join_all((0..300).map(|_| call(&client))).await {
        assert_says(&outcome.unwrap_err(), &["UNAVAILABLE", &address, "refused"]);
    }
}
