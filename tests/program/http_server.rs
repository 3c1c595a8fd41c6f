//! The `http_server` source answers for what became of a request's events.

use std::{collections::HashSet, io::Write, sync::Mutex, time::Duration};

use rustix::process::Signal;
use vector_gcp_emulator::{Code, Emulator, Fault, faults};

use crate::{
    client::{Client, certificate, client_of, gzip, http_source},
    pipelines::emulator,
    support::{Process, Scratch, published, pubsub_sink},
};

const TEXT: &str = "encoding.codec = 'text'";
const JSON_IN: &str = "decoding.codec = 'json'";

struct Pipeline {
    emulator: Emulator,
    scratch: Scratch,
}

impl Pipeline {
    async fn new(source: &str, sink: &str) -> Self {
        let emulator = emulator().await;
        let scratch = Scratch::new(&(http_source(source) + &pubsub_sink(&emulator, "in", sink)));
        Self { emulator, scratch }
    }

    async fn start(&self) -> (Process, Client) {
        let mut process = self.scratch.start();
        let client = client_of(&mut process, "in").await;
        (process, client)
    }
}

#[tokio::test]
async fn a_request_is_answered_once_its_events_are_stored_however_it_is_compressed() {
    let pipeline = Pipeline::new("response_code = 202", TEXT).await;
    let (_process, client) = pipeline.start().await;
    let plain = "\u{feff}a\r\n\r\nb".as_bytes();
    let mut deflated = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    deflated.write_all(plain).unwrap();
    let bodies = [
        ("identity", plain.to_vec()),
        ("gzip", gzip(plain)),
        ("deflate", deflated.finish().unwrap()),
        ("snappy", snap::raw::Encoder::new().compress_vec(plain).unwrap()),
        ("gzip, zstd", zstd::encode_all(&gzip(plain)[..], 1).unwrap()),
    ];
    for (sent, (encoding, body)) in bodies.into_iter().enumerate() {
        let headers = [("content-encoding", encoding)];
        client.send("POST /", &headers, body).await.unwrap().assert(202, "");
        assert_eq!(published(&pipeline.emulator), ["a", "b"].repeat(sent + 1));
    }
    for (encoding, status) in [("br", 415), ("gzip", 422), ("zstd", 422), ("snappy", 422)] {
        let headers = [("content-encoding", encoding)];
        client.send("POST /", &headers, "plain").await.unwrap().assert(status, "compress");
    }
}

#[tokio::test]
async fn events_get_the_requests_fields_but_not_its_password() {
    let source = "encoding = 'json'\nmethod = 'PUT'\npath = '/hooks'\nstrict_path = false\nhost_key = 'peer'
        headers = ['*', 'X-Absent']\nquery_parameters = ['q*']\nauth = { username = 'u', password = 'p' }";
    let sink = "encoding = { codec = 'json', except_fields = ['timestamp', 'content-length'] }";
    let pipeline = Pipeline::new(source, sink).await;
    let (_process, client) = pipeline.start().await;
    let body = "{\n\"kept\": 1, \"q\": 1}";
    let headers = [("authorization", "Basic dTpw"), ("kept", "2"), ("x-id", "7")];
    client.send("PUT /hooks/a?q=x+y&r=1", &headers, body).await.unwrap().assert(200, "");
    let expected = r#"{"X-Absent":null,"kept":1,"path":"/hooks/a","peer":"127.0.0.1","q":"x y","source_type":"http_server","x-id":"7"}"#;
    assert_eq!(published(&pipeline.emulator), [expected]);

    let wrong = [("authorization", "Basic dTpx")];
    client.send("PUT /hooks", &wrong, body).await.unwrap().assert(401, r#""code":401"#);
    client.send("PUT /hooks", &[], body).await.unwrap().assert(401, "password");
    client.send("PUT /hook", &headers, body).await.unwrap().assert(404, "path");
    client.send("POST /hooks", &headers, body).await.unwrap().assert(405, "PUT");
    client.get("/ping").await.assert(200, "pong");
    assert_eq!(pipeline.emulator.counters().messages, 1);
}

#[tokio::test]
async fn a_bad_event_gets_400_with_the_reason_and_the_next_request_succeeds() {
    let pipeline = Pipeline::new(JSON_IN, &format!("{TEXT}\ntopic = 'lo{{{{ to }}}}'")).await;
    let (process, client) = pipeline.start().await;
    let good = |text: &str| format!("{{\"message\":\"{text}\",\"to\":\"gs\"}}\n");

    client.post(good("lost") + "\n{oops").await.assert(400, "line 3 is not valid JSON");
    client.post(good("first")).await.assert(200, "");

    let unroutable = client.post(good("neighbour") + "\n{\"message\":\"x\"}").await;
    unroutable
        .assert(400, "event 2 (line 3): it names no destination")
        .assert(400, r#""position":2"#);
    client.post(good("second")).await.assert(200, "");

    let rejection = Fault::refuse(Code::InvalidArgument, "projects/demo says no");
    pipeline.emulator.set_faults(faults::next([rejection]));
    let rejected = client.post(good("rejected")).await;
    rejected.assert(400, "its destination rejected it");
    let unencodable = client.post("{\"to\":\"gs\"}").await;
    for answer in [unroutable, rejected, unencodable] {
        let body = &answer.assert(400, "").body;
        assert!(!["demo", "logs", "`"].iter().any(|inside| body.contains(inside)), "{body}");
    }
    client.post(good("third")).await.assert(200, "");

    assert_eq!(published(&pipeline.emulator), ["first", "neighbour", "second", "third"]);
    process.stop(Signal::TERM).await.assert(0, &["projects/demo says no", "no `message` field"]);
}

#[tokio::test]
async fn a_request_without_a_body_is_an_event_if_it_has_something_that_the_source_takes() {
    for (decoding, rest) in [("", r#","message":"""#), (JSON_IN, "")] {
        let source = format!("method = 'GET'\nquery_parameters = ['id']\n{decoding}");
        let sink = "encoding = { codec = 'json', only_fields = ['id', 'message'] }";
        let pipeline = Pipeline::new(&source, sink).await;
        let (mut process, client) = pipeline.start().await;
        client.get("/?id=7").await.assert(200, "");
        client.get("/?other=7").await.assert(200, "");
        process.logs("which has no body").await;
        assert_eq!(published(&pipeline.emulator), [format!(r#"{{"id":"7"{rest}}}"#)]);
    }
}

#[tokio::test]
async fn a_large_body_is_all_or_nothing_and_keeps_its_order_and_positions() {
    let pipeline = Pipeline::new(JSON_IN, &format!("{TEXT}\nordering_key = 'k'")).await;
    let (_process, client) = pipeline.start().await;
    let numbers: Vec<_> = (0..20_000).map(|number| number.to_string()).collect();
    let events: Vec<_> = numbers.iter().map(|text| format!("{{\"message\":\"{text}\"}}")).collect();

    client.post(events.join("\n") + "\n[1]").await.assert(400, "line 20001 is not a JSON object");
    let answer = client.post(format!("[{},{}{{}}]", events.join(","), "{},".repeat(499))).await;
    answer.assert(400, r#""failed":500"#).assert(400, "event 20001 (line 1)");
    assert!(answer.body.len() < 30_000, "the list of failures is not bounded");
    assert!(published(&pipeline.emulator) == numbers);
}

#[tokio::test]
async fn a_request_whose_sink_fails_gets_a_status_to_retry() {
    let pipeline = Pipeline::new("", &format!("{TEXT}\nrecovery.max_attempts = 1")).await;
    pipeline.emulator.grant_only([""; 0]);
    let (process, client) = pipeline.start().await;
    client.post("a").await.assert(503, "not available");
    pipeline.emulator.grant_all();
    client.post("a").await.assert(200, "");
    process.stop(Signal::TERM).await.assert(0, &["is failing", "has recovered"]);
}

#[tokio::test]
async fn a_shutdown_answers_the_requests_that_were_taken_in() {
    // The third event waits in a batch that only the end of intake can send.
    let sink = format!("{TEXT}\nbatch = {{ max_events = 2, timeout_secs = 3600 }}");
    let pipeline = Pipeline::new("", &sink).await;
    let (process, client) = pipeline.start().await;
    let _idle = tokio::net::TcpStream::connect(client.address).await.unwrap();
    let stop = async {
        pipeline.emulator.wait_for(|counters| counters.messages == 2).await.unwrap();
        process.stop(Signal::TERM).await
    };
    let (answer, ended) = tokio::join!(client.post("a\nb\nc"), stop);
    answer.assert(200, "");
    ended.assert(0, &[]);
    assert_eq!(published(&pipeline.emulator), ["a", "b", "c"]);
}

#[tokio::test]
async fn tls_serves_both_protocols_to_clients_with_a_trusted_certificate() {
    let tls = "tls = { enabled = true, crt_file = 'server.pem', ca_file = 'friend.pem', verify_certificate = true }";
    let pipeline = Pipeline::new(tls, TEXT).await;
    let [server, friend, stranger] =
        ["server", "friend", "stranger"].map(|name| certificate(&pipeline.scratch, name));
    let (_process, plain) = pipeline.start().await;
    for refused in [plain.clone(), plain.tls(&server, None), plain.tls(&server, Some(&stranger))] {
        assert!(refused.send("POST /", &[], "refused").await.is_err());
    }
    let trusted = plain.tls(&server, Some(&friend));
    trusted.post("one").await.assert(200, "");
    trusted.http2().post("two").await.assert(200, "");
    assert_eq!(published(&pipeline.emulator), ["one", "two"]);
}

#[tokio::test]
async fn an_old_connection_is_closed_after_its_answer() {
    let pipeline = Pipeline::new("keepalive.max_connection_age_secs = 0", TEXT).await;
    let (_process, client) = pipeline.start().await;
    assert_eq!(client.post("a").await.assert(200, "").headers["connection"], "close");
}

/// Kills the program 50 times under load from senders that retry, each time after a seeded number
/// of answers.
async fn kills_lose_no_acknowledged_request(buffer: &str) {
    const EVENTS: usize = 5;
    let pipeline = Pipeline::new("", &format!("{TEXT}\n{buffer}")).await;
    let body = |sender: usize, number: usize| -> String {
        (0..EVENTS).map(|event| format!("{sender}-{number}-{event}\n")).collect()
    };
    pipeline.emulator.set_faults(|_| Some(Fault::Delay(Duration::from_millis(2))));
    let mut random = fastrand::Rng::with_seed(1);
    let mut acknowledged = [0; 4];
    for _ in 0..50 {
        let (process, client) = pipeline.start().await;
        let answers_left = Mutex::new(random.i32(1..12));
        let senders = acknowledged.iter_mut().enumerate().map(async |(sender, next)| {
            while let Ok(answer) = client.send("POST /", &[], body(sender, *next)).await {
                answer.assert(200, "");
                *next += 1;
                let mut left = answers_left.lock().unwrap();
                *left -= 1;
                if *left <= 0 {
                    return process.signal(Signal::KILL);
                }
            }
        });
        futures::future::join_all(senders).await;
        assert_eq!(process.exit().await.code, None);
    }

    let (process, client) = pipeline.start().await;
    client.post("last").await.assert(200, "");
    let sent = acknowledged.iter().enumerate();
    let sent: String =
        sent.flat_map(|(sender, count)| (0..*count).map(move |n| body(sender, n))).collect();
    let has_all = |_: &_| {
        let stored: HashSet<_> = published(&pipeline.emulator).into_iter().collect();
        sent.lines().all(|event| stored.contains(event))
    };
    pipeline.emulator.wait_for(has_all).await.expect("an acknowledged event was lost");
    process.stop(Signal::TERM).await.assert(0, &[]);
    let stored = published(&pipeline.emulator);
    let duplicates = stored.len() - stored.iter().collect::<HashSet<_>>().len();
    println!("{} events acknowledged, {duplicates} duplicates", sent.lines().count());
}

#[tokio::test]
async fn kills_lose_no_acknowledged_request_with_a_memory_buffer() {
    kills_lose_no_acknowledged_request("").await;
}

#[tokio::test]
async fn kills_lose_no_acknowledged_request_with_a_disk_buffer() {
    kills_lose_no_acknowledged_request("buffer = { type = 'disk', max_size = 10000000 }").await;
}

#[tokio::test]
async fn nothing_in_a_long_request_overtakes_a_failed_event_and_then_the_key_resumes() {
    let pipeline = Pipeline::new(JSON_IN, &format!("{TEXT}\nordering_key = 'k'")).await;
    let (_process, client) = pipeline.start().await;
    let sound = "{\"message\":\"m\"}\n";
    client.post(format!("{{}}\n{}", sound.repeat(5000))).await.assert(400, "5001 of the request's");
    client.post(sound).await.assert(200, "");
    assert_eq!(published(&pipeline.emulator), ["m"]);
}
