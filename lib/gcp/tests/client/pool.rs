//! How calls share connections, and how connections are replaced.

use std::{collections::BTreeMap, time::Duration};

use bytes::Bytes;
use futures::future::try_join_all;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpListener,
    task::JoinHandle,
};
use vector_gcp_client::{Code, Compression, GrpcClient, PoolSize, Status};

use crate::{
    TIMEOUT, assert_says, call,
    goaway::{await_calls, settings},
    grpc, open,
    relay::Relay,
    server::{Server, Setup, echo},
    skip,
};

const SECOND: Duration = Duration::from_secs(1);

async fn held(max_streams: Option<u32>) -> std::sync::Arc<Server> {
    Server::echo(Setup { max_streams, held: true, ..Setup::default() }).await
}

async fn fixed(server: &Server, size: usize) -> GrpcClient {
    let size = PoolSize::Fixed(size.try_into().unwrap());
    GrpcClient::new(open(server.as_emulator()).await, size, TIMEOUT, Compression::None)
}

fn spawn_calls(client: &GrpcClient, count: usize) -> JoinHandle<Result<Vec<Bytes>, Status>> {
    let client = client.clone();
    tokio::spawn(async move { try_join_all((0..count).map(|_| call(&client))).await })
}

fn calls_per_connection(server: &Server) -> Vec<usize> {
    let mut counts = BTreeMap::new();
    server.seen().iter().for_each(|seen| *counts.entry(seen.connection).or_default() += 1);
    let mut counts: Vec<_> = counts.into_values().collect();
    counts.sort_unstable();
    counts
}

#[tokio::test]
async fn a_fixed_pool_spreads_calls_evenly_at_any_load() {
    let server = held(None).await;
    let client = fixed(&server, 4).await;
    let burst = spawn_calls(&client, 40);
    server.wait_for(40).await;
    server.release(48);
    burst.await.unwrap().unwrap();
    for _ in 0..8 {
        call(&client).await.unwrap();
    }
    assert_eq!(calls_per_connection(&server), [12; 4]);
}

#[tokio::test]
async fn a_growing_pool_adds_connections_only_when_full_and_stops_at_sixteen() {
    let server = held(None).await;
    let client = grpc(open(server.as_emulator()).await);
    let first = spawn_calls(&client, 201);
    server.wait_for(201).await;
    assert_eq!(calls_per_connection(&server), [1, 100, 100]);

    let second = spawn_calls(&client, 1500);
    server.wait_for(1600).await;
    assert_eq!(calls_per_connection(&server), [100; 16]);
    server.release(1701);
    first.await.unwrap().unwrap();
    second.await.unwrap().unwrap();
    assert_eq!(calls_per_connection(&server).len(), 16);
}

#[tokio::test]
async fn waiting_for_a_stream_does_not_use_up_the_deadline() {
    let server = held(Some(2)).await;
    let calls = spawn_calls(&fixed(&server, 1).await, 8);
    for round in 1..=4 {
        server.wait_for(2 * round).await;
        skip(TIMEOUT / 2).await;
        server.release(2);
    }
    calls.await.unwrap().unwrap();
    assert_eq!(calls_per_connection(&server), [8]);
}

#[tokio::test]
async fn cancelled_calls_give_their_streams_back() {
    let server = held(Some(1)).await;
    let client = fixed(&server, 1).await;
    let cancelled = spawn_calls(&client, 3);
    server.wait_for(1).await;
    cancelled.abort();
    assert!(cancelled.await.is_err());
    server.release(2);
    call(&client).await.unwrap();
    assert_eq!(calls_per_connection(&server), [2]);
}

#[tokio::test]
async fn a_timed_out_call_retires_its_connection() {
    let server = Server::start(|seen, number| (number > 0).then(|| echo(seen))).await;
    let client = fixed(&server, 1).await;
    let late = spawn_calls(&client, 1);
    server.wait_for(1).await;
    skip(TIMEOUT + SECOND).await;
    assert_eq!(late.await.unwrap().unwrap_err().code, Code::DeadlineExceeded);
    call(&client).await.unwrap();
    assert_eq!(calls_per_connection(&server), [1, 1]);
}

#[tokio::test]
async fn after_a_goaway_waiting_calls_move_and_none_fails() {
    let server = held(Some(2)).await;
    let calls = spawn_calls(&fixed(&server, 1).await, 5);
    server.wait_for(2).await;
    server.go_away();
    server.wait_for(4).await;
    server.release(5);
    calls.await.unwrap().unwrap();
    assert_eq!(calls_per_connection(&server), [2, 3]);
}

#[tokio::test]
async fn a_cut_connection_fails_its_calls_and_is_replaced() {
    let server = Server::start(|seen, number| (number > 0).then(|| echo(seen))).await;
    let relay = Relay::start(server.address, None).await;
    let client = grpc(open(json!({ "emulator_endpoint": relay.address })).await);
    let lost = spawn_calls(&client, 1);
    server.wait_for(1).await;
    relay.cut.notify_waiters();
    assert_says(&lost.await.unwrap().unwrap_err(), &["UNAVAILABLE", &relay.address.to_string()]);
    call(&client).await.unwrap();
}

#[tokio::test]
async fn keepalive_finds_a_dead_path_before_a_long_deadline() {
    let server = Server::start(|seen, number| (number > 0).then(|| echo(seen))).await;
    let relay = Relay::start(server.address, None).await;
    let connection = open(json!({ "emulator_endpoint": relay.address })).await;
    let client = GrpcClient::new(connection, PoolSize::Growing, 600 * SECOND, Compression::None);
    let lost = spawn_calls(&client, 1);
    server.wait_for(1).await;
    relay.freeze.notify_waiters();
    tokio::time::pause();
    assert_says(&lost.await.unwrap().unwrap_err(), &["DEADLINE_EXCEEDED", "keepalive"]);
    tokio::time::resume();
    call(&client).await.unwrap();
}

#[tokio::test]
async fn a_late_ping_is_forgiven_while_the_server_is_heard_from() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let connection = open(json!({ "emulator_endpoint": listener.local_addr().unwrap() })).await;
    let client = GrpcClient::new(connection, PoolSize::Growing, 100 * SECOND, Compression::None);
    let late = spawn_calls(&client, 1);
    let (mut stream, _) = listener.accept().await.unwrap();
    stream.set_nodelay(true).unwrap();
    stream.write_all(&settings()).await.unwrap();
    await_calls(&mut stream, 1).await;
    for _ in 0..10 {
        stream.write_all(&settings()).await.unwrap();
        // The client's acknowledgement shows that it has heard.
        assert!(stream.read(&mut [0; 1024]).await.unwrap() > 0);
        skip(10 * SECOND).await;
    }
    assert_says(&late.await.unwrap().unwrap_err(), &["no reply", "100s"]);
}

#[tokio::test]
async fn an_idle_connection_is_not_pinged() {
    let server = Server::echo(Setup::default()).await;
    let relay = Relay::start(server.address, None).await;
    let client = grpc(open(json!({ "emulator_endpoint": relay.address })).await);
    call(&client).await.unwrap();
    relay.freeze.notify_waiters();
    tokio::time::pause();
    tokio::time::sleep(3600 * SECOND).await;
    // An unanswered ping would have had the frozen connection replaced.
    assert_eq!(call(&client).await.unwrap_err().code, Code::DeadlineExceeded);
}

#[tokio::test]
async fn a_server_that_never_greets_fails_the_connection() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = grpc(open(json!({ "emulator_endpoint": listener.local_addr().unwrap() })).await);
    let calls = spawn_calls(&client, 3);
    let (mut stream, _) = listener.accept().await.unwrap();
    stream.read_u8().await.unwrap();
    skip(11 * SECOND).await;
    assert_says(&calls.await.unwrap().unwrap_err(), &["UNAVAILABLE", "handshake"]);

    // The client has hung up.
    let ended = stream.read_to_end(&mut Vec::new()).await;
    assert_eq!(ended.unwrap_err().kind(), std::io::ErrorKind::ConnectionReset);
}
