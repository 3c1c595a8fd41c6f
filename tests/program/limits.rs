//! Whatever senders do, a listener answers clearly, serves the others and stays small.

use std::time::Duration;

use bytes::Bytes;
use futures::future::join_all;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use vector_gcp_client::Code;
use vector_gcp_emulator::{Emulator, Fault, Retention};

use crate::{
    client::{Client, certificate, client_of, gzip, http_source, vector_source},
    pipelines::to_pubsub,
    support::{PROGRAM, Process, Scratch, TOPIC, within_patience},
};

const MIB: usize = 1 << 20;

struct Server {
    emulator: Emulator,
    process: Process,
    client: Client,
    _scratch: Scratch,
}

impl Server {
    async fn start(source: &str, sink: &str, flags: &[&str]) -> Self {
        let builder = Emulator::builder().topic(TOPIC).retention(Retention::Nothing);
        let emulator = builder.start().await.unwrap();
        let _scratch = Scratch::new(&to_pubsub(source, &emulator, sink));
        certificate(&_scratch, "server");
        let mut process = _scratch.spawn(&[&["-c", "pipeline.toml"], flags].concat());
        let client = client_of(&mut process, "in").await;
        Self { emulator, process, client, _scratch }
    }

    /// A connection that has sent these bytes.
    async fn open(&self, sent: impl AsRef<[u8]>) -> TcpStream {
        let mut stream = TcpStream::connect(self.client.address).await.unwrap();
        within_patience("it to read", stream.write_all(sent.as_ref())).await.unwrap();
        stream
    }
}

fn head(length: usize) -> String {
    format!("POST / HTTP/1.1\r\nhost: a\r\ncontent-length: {length}\r\n\r\n")
}

/// What comes first: a reply, or `""` for the end of the connection.
async fn heard(stream: &mut TcpStream) -> String {
    let mut buffer = [0; 1024];
    let count = within_patience("a reply", stream.read(&mut buffer)).await.unwrap_or(0);
    String::from_utf8_lossy(&buffer[..count]).into()
}

/// Lines of 64 KiB.
fn body(bytes: usize) -> Bytes {
    ("x".repeat((64 << 10) - 1) + "\n").repeat(bytes >> 16).into()
}

#[tokio::test]
async fn an_oversized_request_is_refused_by_its_declared_length() {
    let server = Server::start(&http_source(""), "", &[]).await;
    let reply = heard(&mut server.open(head(100 * MIB + 1)).await).await;
    assert!(reply.starts_with("HTTP/1.1 413") && reply.contains("104857600 bytes"), "{reply}");
    // A sender that looks for the reply only after sending gets it too.
    let mut blind = server.open([head(101 * MIB).as_bytes(), &body(20 * MIB)].concat()).await;
    assert!(heard(&mut blind).await.starts_with("HTTP/1.1 413"));
    let mut long_head = server.open(format!("POST /{:065530} HTTP/1.1\r\n", 0)).await;
    assert!(heard(&mut long_head).await.starts_with("HTTP/1.1 431"));
    server.process.assert_peak_memory_below(100);

    let server = Server::start(&vector_source(""), "", &[]).await;
    let (client, call) = (server.client.http2(), "POST /vector.Vector/PushEvents");
    let answer = client.send(call, &[], &b"\0\x06\x40\0\x01"[..]).await.unwrap();
    answer.assert_grpc(Code::ResourceExhausted, "104857600 bytes");
}

#[tokio::test]
async fn a_body_of_unknown_length_is_cut_off_at_the_limit() {
    let server = Server::start(&http_source(""), "", &[]).await;
    let head = format!("POST / HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n{:x}\r\n", 1 << 30);
    let mut stream = server.open([head.as_bytes(), &body(101 * MIB)].concat()).await;
    assert!(heard(&mut stream).await.starts_with("HTTP/1.1 413"));
    server.process.assert_peak_memory_below(300);
}

#[tokio::test]
async fn a_bomb_stops_at_the_limit_on_decompressed_size() {
    let flags = ["--max-decompressed-size-bytes", "1000000"];
    let server = Server::start(&http_source(""), "", &flags).await;
    let zstd = zstd::encode_all(&body(MIB)[..], 1).unwrap().repeat(4096);
    let snappy = b"\xff\xff\xff\xff\x07".to_vec();
    for (encoding, bomb) in [("gzip", gzip(&body(MIB))), ("zstd", zstd.clone()), ("snappy", snappy)]
    {
        let answer = server.client.send("POST /", &[("content-encoding", encoding)], bomb).await;
        answer.unwrap().assert(413, "1000000 bytes when decompressed");
    }
    server.process.assert_peak_memory_below(100);

    let server = Server::start(&vector_source(""), "", &flags).await;
    let answer = server.client.call("vector.Vector/PushEvents", "zstd", &zstd).await;
    answer.assert_grpc(Code::ResourceExhausted, "when decompressed");
}

#[tokio::test]
async fn too_many_events_values_or_levels_are_refused_and_nothing_is_kept() {
    let server = Server::start(&http_source("decoding.codec = 'json'"), "", &[]).await;
    let client = &server.client;
    client.post("{}\n".repeat(1_000_001)).await.assert(413, "1000000 events");
    client.post(format!("[{}{{}}]", "{},".repeat(1_000_001))).await.assert(413, "1000000 events");
    client.post(format!("{{\"a\":[{}", "0,".repeat(2_000_000))).await.assert(413, "values");
    let nested = |depth| format!("{}1{}", "{\"message\":".repeat(depth), "}".repeat(depth));
    client.post(nested(128)).await.assert(400, "recursion limit");
    assert_eq!(server.emulator.counters().messages, 0);
    client.post(nested(127)).await.assert(200, "");
    server.process.assert_peak_memory_below(150);
}

#[tokio::test]
async fn connections_past_the_limit_are_refused_until_the_silent_ones_are_closed() {
    let maximum = rustix::process::getrlimit(rustix::process::Resource::Nofile).maximum;
    let files = rustix::process::Rlimit { current: maximum, maximum };
    rustix::process::setrlimit(rustix::process::Resource::Nofile, files).unwrap();

    let server = Server::start(&http_source(""), "", &[]).await;
    let mut silent = Vec::new();
    for sent in ["", "POST / HTTP/1.1\r\nhost"].iter().cycle().take(1024) {
        silent.push(server.open(sent).await);
    }
    server.client.post("a").await.assert(503, "all 1024 connections are in use");
    for stream in &mut silent {
        assert_eq!(heard(stream).await, "");
    }
    server.client.post("a").await.assert(200, "");
    server.process.assert_peak_memory_below(150);
}

#[tokio::test]
async fn idle_connections_cannot_take_the_descriptors_that_a_disk_buffer_needs() {
    let emulator = crate::pipelines::emulator().await;
    let sink = "buffer = { type = 'disk', max_size = 1048576 }";
    let scratch = Scratch::new(&to_pubsub(&http_source(""), &emulator, sink));
    let script = "ulimit -n 256 && exec \"$0\" -c pipeline.toml";
    let mut process = Process::spawn(&mut scratch.command("/bin/sh", &["-c", script, PROGRAM]));
    let client = client_of(&mut process, "in").await;
    process.logs("leaves room for only 98 connections").await;

    let mut sender = TcpStream::connect(client.address).await.unwrap();
    let _idle = join_all((0..300).map(|_| TcpStream::connect(client.address))).await;
    // Enough to fill several segments, each of which is a new file.
    for _ in 0..8 {
        sender.write_all(&[head(128 << 10).as_bytes(), &body(128 << 10)].concat()).await.unwrap();
        assert!(heard(&mut sender).await.starts_with("HTTP/1.1 200"));
    }
    emulator.wait_for(|counters| counters.messages == 16).await.unwrap();
}

#[tokio::test]
async fn a_handshake_that_stalls_is_ended() {
    let source = http_source("tls = { enabled = true, crt_file = 'server.pem' }");
    let mut server = Server::start(&source, "", &[]).await;
    assert_eq!(heard(&mut server.open([0x16, 3, 1]).await).await, "");
    server.process.logs("the TLS handshake with").await;
}

#[tokio::test]
async fn senders_that_stall_in_large_bodies_starve_nobody() {
    let server = Server::start(&http_source(""), "", &[]).await;
    let _only_declared = join_all((0..50).map(|_| server.open(head(100 * MIB)))).await;
    let partly = |bytes| server.open([head(100 * MIB).as_bytes(), &body(bytes)].concat());
    let (mut stalled, _second) = (partly(60 * MIB).await, partly(20 * MIB).await);
    server.client.post("small").await.assert(200, "");
    server.client.post(body(40 * MIB)).await.assert(200, "");
    assert!(heard(&mut stalled).await.starts_with("HTTP/1.1 408"));
}

#[tokio::test]
async fn bodies_that_together_exceed_the_budget_all_arrive() {
    let server = Server::start(&http_source(""), "max_in_flight_bytes = 8000000", &[]).await;
    let (body, clients) = (body(16 * MIB), [server.client.clone(), server.client.http2()]);
    let posts = clients.iter().cycle().take(16).map(|client| client.post(body.clone()));
    for answer in join_all(posts).await {
        answer.assert(200, "");
    }
    assert_eq!(server.emulator.counters().messages, 16 * 256);
    server.process.assert_peak_memory_below(256);
}

#[tokio::test]
async fn memory_levels_off_while_senders_give_up_on_a_dead_sink_and_retry() {
    let sink = "max_in_flight_bytes = 8000000\nrequest.timeout_secs = 1";
    let server = Server::start(&http_source(""), sink, &[]).await;
    server.emulator.set_faults(|call| call.method.delivers().then_some(Fault::Hang));
    let (body, clients) = (body(MIB), [server.client.clone(), server.client.http2()]);
    let impatient = async |client: &Client| {
        for _ in 0..8 {
            let attempt = client.send("POST /", &[], body.clone());
            if let Ok(Ok(answer)) = tokio::time::timeout(Duration::from_millis(500), attempt).await
            {
                assert!(matches!(answer.status, 408 | 503), "{answer:?}");
            }
        }
    };
    join_all(clients.iter().cycle().take(200).map(impatient)).await;
    server.process.assert_peak_memory_below(350);

    server.emulator.clear_faults();
    within_patience("recovery", async { while server.client.post("a").await.status != 200 {} })
        .await;
}
