//! A service through reloads: no connection is refused, and nothing is lost or repeated.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures::future::join_all;
use rustix::process::Signal;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{
    client::{Client, certificate, client_of, http_source},
    metrics::{EXPORTER, Page},
    pipelines::{deliveries, emulator, other_sink, outage, to_pubsub},
    support::{Process, Scratch, published, until},
};

const QUICK: &str = "request.retry_max_duration_secs = 0.01";

/// Gives the program its `number`th reload.
pub async fn reload(process: &mut Process, scratch: &Scratch, config: &str, number: usize) {
    scratch.configure(config);
    process.signal(Signal::HUP);
    process.logs_times("reloaded the config", number).await;
}

#[tokio::test]
async fn senders_notice_nothing_while_source_and_sink_are_replaced_under_them() {
    let emulator = emulator().await;
    let config = |number: usize| {
        let sink = format!("ordering_key = 'k'\nattributes.config = '{number}'");
        to_pubsub(&http_source(&format!("path_key = 'p{number}'")), &emulator, &sink)
    };
    let scratch = Scratch::new(&config(0));
    let mut process = scratch.start();
    let client = client_of(&mut process, "in").await;
    let mut kept_alive = TcpStream::connect(client.address).await.unwrap();

    let is_done = AtomicBool::new(false);
    let send = async |(sender, client): (usize, Client)| {
        let mut sent = Vec::new();
        while !is_done.load(Relaxed) {
            sent.push(format!("{sender}-{}", sent.len()));
            client.post(sent[sent.len() - 1].clone()).await.assert(200, "");
        }
        sent
    };
    let senders = join_all(
        [client.clone(), client.http2(), client.clone()].into_iter().enumerate().map(send),
    );
    let reloads = async {
        for number in 1..=20 {
            reload(&mut process, &scratch, &config(number), number).await;
            kept_alive.write_all(b"GET /ping HTTP/1.1\r\n\r\n").await.unwrap();
            let mut reply = [0; 1024];
            let length = kept_alive.read(&mut reply).await.unwrap();
            assert!(reply[..length].ends_with(b"pong"));
            client.post("own").await.assert(200, "");
        }
        is_done.store(true, Relaxed);
    };
    let (sent, ()) = tokio::join!(senders, reloads);

    for (sender, sent) in sent.into_iter().enumerate() {
        let mut stored = published(&emulator);
        stored.retain(|text| text.starts_with(&format!("{sender}-")));
        assert_eq!(stored, sent);
    }
    let own = emulator.messages().into_iter().filter(|message| message.text() == "own");
    assert!(
        own.map(|message| message.attributes["config"].clone()).eq((1..=20).map(|n| n.to_string()))
    );
    process.stop(Signal::TERM).await.assert(0, &[]);
}

#[tokio::test]
async fn a_reload_in_an_outage_keeps_every_port_open_and_every_request_waiting() {
    let emulator = emulator().await;
    emulator.set_faults(outage);
    let config = to_pubsub(&http_source(""), &emulator, QUICK) + EXPORTER;
    let scratch = Scratch::new(&config);
    let mut process = scratch.start();
    let (client, page) =
        (client_of(&mut process, "in").await, client_of(&mut process, "page").await);
    let meanwhile = async {
        deliveries(&emulator, 1).await;
        let more = "[sinks.more]\ntype = 'console'\ninputs = ['in']\nencoding.codec = 'text'";
        reload(&mut process, &scratch, &format!("{config}\n{more}"), 1).await;
        client.get("/ping").await.assert(200, "pong");
        page.get("/metrics").await.assert(200, "");
        emulator.clear_faults();
    };
    tokio::join!(client.post("waits"), meanwhile).0.assert(200, "");
    client.post("after").await.assert(200, "");
    assert_eq!(published(&emulator), ["waits", "after"]);
    assert_eq!(process.stop(Signal::TERM).await.assert(0, &[]).stdout, "after\n");
}

#[tokio::test]
async fn a_stuck_sink_that_is_removed_gives_its_events_back_and_its_metrics_go() {
    let (up, down) = (emulator().await, emulator().await);
    down.set_faults(outage);
    let kept = to_pubsub(&http_source(""), &up, "") + EXPORTER + "flush_period_secs = 1\n";
    let stuck = other_sink(&down, "in", &format!("encoding.codec = 'text'\n{QUICK}"));
    let scratch = Scratch::new(&(kept.clone() + &stuck));
    let mut process =
        scratch.spawn(&["-c", "pipeline.toml", "--graceful-shutdown-limit-secs", "1"]);
    let (client, page) =
        (client_of(&mut process, "in").await, client_of(&mut process, "page").await);
    let meanwhile = async {
        deliveries(&down, 1).await;
        reload(&mut process, &scratch, &kept, 1).await;
    };
    tokio::join!(client.post("a"), meanwhile).0.assert(503, "send them again");
    client.post("b").await.assert(200, "");
    Page::when(&page, "the end of the series", |page| !page.0.contains("\"other\"")).await;
    process.stop(Signal::TERM).await.assert(0, &["go back to their senders"]);
}

/// Linux resets a connection that reaches a listener just as it closes, so a test must not race that.
async fn ipv4_listener_closes(port: u16) {
    let listening = format!("0100007F:{port:04X} 00000000:0000 0A");
    let is_closed = || !std::fs::read_to_string("/proc/net/tcp").unwrap().contains(&listening);
    until("the end of the old listener", is_closed).await;
}

#[tokio::test]
async fn a_port_moves_to_an_overlapping_address_and_takes_up_a_new_certificate() {
    let emulator = emulator().await;
    let tls = "tls = { enabled = true, crt_file = 'server.pem' }";
    let config = to_pubsub(&http_source(tls), &emulator, "");
    let scratch = Scratch::new(&config);
    let first = certificate(&scratch, "server");
    let mut process = scratch.start();
    let plain = client_of(&mut process, "in").await;
    plain.tls(&first, None).post("a").await.assert(200, "");

    let second = certificate(&scratch, "server");
    reload(&mut process, &scratch, &config, 1).await;
    plain.tls(&second, None).post("b").await.assert(200, "");

    // The same address as IPv6 spells it, which the kernel takes for the same port.
    let overlapping = format!("[::ffff:127.0.0.1]:{}", plain.address.port());
    reload(&mut process, &scratch, &config.replace("127.0.0.1:0", &overlapping), 2).await;
    ipv4_listener_closes(plain.address.port()).await;
    plain.tls(&second, None).post("c").await.assert(200, "");
}

#[tokio::test]
async fn connections_outlive_a_move_to_an_overlapping_address() {
    let emulator = emulator().await;
    let config = to_pubsub(&http_source(""), &emulator, "");
    let scratch = Scratch::new(&config);
    let mut process = scratch.start();
    let client = client_of(&mut process, "in").await;
    let mut open = TcpStream::connect(client.address).await.unwrap();
    let overlapping = format!("[::ffff:127.0.0.1]:{}", client.address.port());
    reload(&mut process, &scratch, &config.replace("127.0.0.1:0", &overlapping), 1).await;
    ipv4_listener_closes(client.address.port()).await;
    client.post("a").await.assert(200, "");
    open.write_all(b"GET /ping HTTP/1.1\r\nhost: localhost\r\n\r\n").await.unwrap();
    assert_eq!(open.read_u8().await.unwrap(), b'H');
}

#[tokio::test]
async fn a_port_that_cannot_be_had_refuses_the_reload_and_changes_nothing() {
    let emulator = emulator().await;
    let config = to_pubsub(&http_source(""), &emulator, "");
    let scratch = Scratch::new(&config);
    let mut process = scratch.start();
    let client = client_of(&mut process, "in").await;
    let taken = format!("address = '{}'", emulator.address());
    scratch
        .configure(&config.replace("address = '127.0.0.1:0'", &taken).replace("'logs'", "'new'"));
    process.signal(Signal::HUP);
    assert!(process.logs("the old one goes on").await.contains("cannot listen on"));
    client.post("a").await.assert(200, "");
    assert!(emulator.messages_in(crate::support::TOPIC).len() == 1);
}

#[tokio::test]
async fn no_metric_tells_of_a_refused_config_or_of_a_sinks_earlier_type() {
    let console = |id: &str, most: u64| {
        let sink = "type = 'console'\ninputs = ['in']\nencoding.codec = 'text'";
        format!("[sinks.{id}]\n{sink}\nbuffer.max_events = {most}\n")
    };
    let emulator = emulator().await;
    let kept = format!("{}\n{EXPORTER}flush_period_secs = 1\n", http_source(""));
    let scratch = Scratch::new(&(kept.clone() + &console("out", 10)));
    let mut process = scratch.start();
    let (client, page) =
        (client_of(&mut process, "in").await, client_of(&mut process, "page").await);

    let taken = emulator.address();
    let last =
        format!("[sinks.z]\ntype = 'prometheus_exporter'\ninputs = ['own']\naddress = '{taken}'");
    scratch.configure(&[kept.clone(), console("ghost", 1), console("out", 77), last].concat());
    process.signal(Signal::HUP);
    process.logs("the old one goes on").await;
    client.post("a").await.assert(200, "");
    Page::when(&page, "the old config's series", |page| {
        ["component_sent_events_total", "buffer_max_size_events"].map(|it| page.of_sink(it))
            == [1, 10]
            && !page.0.contains("\"ghost\"")
    })
    .await;

    let file = console("out", 5).replace("'console'", "'file'\npath = 'out.log'");
    reload(&mut process, &scratch, &(kept + &file), 1).await;
    Page::when(&page, "the end of the series", |page| !page.0.contains("\"console\"")).await;
}
