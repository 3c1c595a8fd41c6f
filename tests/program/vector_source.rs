//! The `vector` source speaks Vector's protocol, acknowledged end to end.

use std::{collections::HashSet, fs, io::ErrorKind, net::TcpListener};

use rustix::process::Signal;
use vector_gcp_client::Code;
use vector_gcp_emulator::{Emulator, faults};

use crate::{
    client::{certificate, client_of, gzip, vector_source},
    pipelines::emulator,
    support::{Process, Scratch, TOPIC, published, pubsub_sink, repository, within_patience},
};

const PUSH: &str = "vector.Vector/PushEvents";

fn recorded(file: &str) -> Vec<u8> {
    fs::read(repository("tests/vector-golden/wire").join(file)).unwrap()
}

/// What a `console` sink prints for one recorded request.
async fn printed(request: &str, source: &str, sink: &str) -> String {
    let sink = format!("[sinks.out]\ntype = 'console'\ninputs = ['in']\n{sink}");
    let scratch = Scratch::new(&(vector_source(source) + &sink));
    let mut process = scratch.start();
    let client = client_of(&mut process, "in").await;
    client.call(PUSH, "identity", &recorded(request)).await.assert_grpc(Code::Ok, "");
    process.stop(Signal::TERM).await.assert(0, &[]).stdout.clone()
}

#[tokio::test]
async fn every_recorded_request_matches() {
    let mut compared = 0;
    for file in fs::read_dir(repository("tests/vector-golden/wire")).unwrap() {
        let file = file.unwrap().file_name().into_string().unwrap();
        let Some((name, format)) = file.split_once(".expected.") else { continue };
        let source = format!("log_namespace = {}", name == "non-object-root");
        let sink = match format {
            "ndjson" => "encoding.codec = 'json'",
            "full.ndjson" => "encoding = { codec = 'json', metric_tag_values = 'full' }",
            _ => "encoding.codec = 'text'",
        };
        let expected = String::from_utf8(recorded(&file)).unwrap();
        assert_eq!(printed(&format!("{name}.pb"), &source, sink).await, expected, "{file}");
        compared += 1;
    }
    assert!(compared >= 9);
}

#[tokio::test]
async fn a_root_that_is_no_object_becomes_the_message() {
    let sink = "encoding = { codec = 'json', except_fields = ['timestamp'] }";
    let output = printed("non-object-root.pb", "", sink).await;
    assert!(
        output.starts_with(
            "{\"message\":\"just text\",\"source_type\":\"vector\"}\n{\"message\":42,"
        )
    );
}

#[tokio::test]
async fn metadata_arrives_over_tls_in_every_compression_and_both_health_checks_pass() {
    let emulator = emulator().await;
    let source = vector_source("tls = { enabled = true, crt_file = 'server.pem' }");
    let sink = "encoding.codec = 'json'\nordering_key = '{{ %routing.key }}'";
    let scratch = Scratch::new(&(source + &pubsub_sink(&emulator, "in", sink)));
    let server = certificate(&scratch, "server");
    let mut process = scratch.start();
    let client = client_of(&mut process, "in").await.tls(&server, None);

    let request = recorded("metadata.pb");
    client.call(PUSH, "gzip", &gzip(&request)).await.assert_grpc(Code::Ok, "");
    let packed = zstd::encode_all(&request[..], 1).unwrap();
    client.call(PUSH, "zstd", &packed).await.assert_grpc(Code::Ok, "");
    let mut keys: Vec<_> = emulator.messages().into_iter().map(|one| one.ordering_key).collect();
    keys.sort();
    assert_eq!(keys, ["o-1", "o-1", "o-2", "o-2"]);

    client.call(PUSH, "br", &request).await.assert_grpc(Code::Unimplemented, "compression");
    client.call(PUSH, "identity", &request[..99]).await.assert_grpc(Code::Internal, "protobuf");
    let own = client.call("vector.Vector/HealthCheck", "identity", b"").await;
    assert_eq!(own.assert_grpc(Code::Ok, "").body, "\0\0\0\0\0");
    let check = "grpc.health.v1.Health/Check";
    let standard = client.call(check, "identity", b"\n\x0dvector.Vector").await;
    assert_eq!(standard.assert_grpc(Code::Ok, "").body, "\0\0\0\0\x02\x08\x01");
    client.call(check, "identity", b"\n\x01x").await.assert_grpc(Code::NotFound, "");
}

#[tokio::test]
async fn a_retry_of_a_failed_request_does_not_publish_its_neighbours_again() {
    let emulator = emulator().await;
    let sink = pubsub_sink(&emulator, "in", "encoding.codec = 'text'");
    // Without a `data_dir` the sender is told.
    let scratch = Scratch::new("");
    scratch.write("pipeline.toml", vector_source("") + &sink);
    let mut process = scratch.start();
    let client = client_of(&mut process, "in").await;

    let mixed = [recorded("plain-lines.pb"), recorded("metadata.pb")].concat();
    for _ in 0..3 {
        let answer = client.call(PUSH, "identity", &mixed).await;
        answer.assert_grpc(Code::FailedPrecondition, "event 4: it lacks a field");
        assert_eq!(emulator.counters().messages, 3);
    }
    client.call(PUSH, "identity", &recorded("plain-lines.pb")).await.assert_grpc(Code::Ok, "");
    assert_eq!(emulator.counters().messages, 6);
}

#[tokio::test]
async fn with_a_data_dir_an_event_at_fault_is_held_and_the_stream_goes_on() {
    let emulator = emulator().await;
    let sink = pubsub_sink(&emulator, "in", "encoding.codec = 'text'");
    let scratch = Scratch::new(&(vector_source("") + &sink));
    let mut process = scratch.start();
    let mixed = [recorded("plain-lines.pb"), recorded("metadata.pb")].concat();
    client_of(&mut process, "in")
        .await
        .call(PUSH, "identity", &mixed)
        .await
        .assert_grpc(Code::Ok, "");
    assert_eq!(emulator.counters().messages, 3);
    process.logs("holding an event").await;
}

#[tokio::test]
#[ignore = "needs Vector, at the path in VECTOR_BIN"]
async fn what_a_real_vector_acknowledges_is_stored() {
    let vector = std::env::var_os("VECTOR_BIN").expect("set VECTOR_BIN");
    let builder = Emulator::builder().topic(TOPIC).faults(faults::random(1, 0.1));
    let emulator = builder.start().await.unwrap();
    let sink = pubsub_sink(&emulator, "in", "encoding.codec = 'text'\nbatch.max_events = 50");
    let scratch = Scratch::new(&(vector_source("") + &sink));
    let mut ours = scratch.start();
    let mut client = client_of(&mut ours, "in").await;

    // Vector does not say which port it got, so it is given one that was free a moment ago.
    let front = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let back = std::mem::replace(&mut client.address, front);
    let config = format!(
        "data_dir = '.'\n[sources.in]\ntype = 'http_server'\naddress = '{front}'
        [sinks.out]\ntype = 'vector'\ninputs = ['in']\naddress = '{back}'\ncompression = true
        acknowledgements.enabled = true\nbatch.timeout_secs = 0.05"
    );
    scratch.write("vector.toml", config);
    let mut theirs = Process::spawn(&mut scratch.command(vector, &["-c", "vector.toml"]));
    theirs.logs("Healthcheck passed").await;
    within_patience("Vector to listen", async {
        while let Err(error) = tokio::net::TcpStream::connect(front).await {
            assert_eq!(error.kind(), ErrorKind::ConnectionRefused);
        }
    })
    .await;

    for request in 0..20 {
        let events: Vec<_> = (0..500).map(|event| format!("{request}-{event}")).collect();
        client.post(events.join("\n")).await.assert(200, "");
        let stored: HashSet<_> = published(&emulator).into_iter().collect();
        assert!(events.iter().all(|event| stored.contains(event)));
        assert_eq!(stored.len(), (request + 1) * 500);
    }
    assert!(emulator.counters().messages > 10_000, "no reply was lost, so nothing was retried");
    ours.stop(Signal::TERM).await.assert(0, &[]);
}
