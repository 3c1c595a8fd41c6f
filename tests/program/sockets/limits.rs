//! Senders that are too many, too large, too fast or wrong.

use futures::future::join_all;
use rustix::process::Signal;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Sender, address_of, console, printing, send, source};
use crate::{
    client::client_of,
    metrics::{EXPORTER, Page},
    pipelines::{emulator, schema, to_pubsub},
    support::{Scratch, published, within_patience},
};

#[tokio::test]
async fn bad_frames_are_counted_and_change_neither_the_others_nor_the_exit_status() {
    let scratch =
        Scratch::new(&(source("syslog", "tcp", "max_length = 20") + &console("text") + EXPORTER));
    let mut process = scratch.start();
    let address = address_of(&mut process).await;
    let long = format!("<{}", "x".repeat(29));
    for input in [
        &b"\xff\xfea\0\n\0"[..],
        b"9 <cut",
        b"999999999 <",
        format!("30 {long}{long}\nsound\n").as_bytes(),
    ] {
        send(address, input).await;
    }
    let exporter = client_of(&mut process, "page").await;
    let page = Page::when(&exporter, "the counts", |page| {
        page.of("in", "component_discarded_events_total") == 5
            && page.of("in", "component_sent_events_total") == 1
            && page.of("in", "open_connections") == 0
    });
    assert!(page.await.0.contains("protocol=\"tcp\""));
    let ended = process.stop(Signal::TERM).await;
    assert_eq!(
        ended.assert(0, &["discarded input from 127.0.0.1", "`max_length` of 20"]).stdout,
        "sound\n"
    );
}

#[tokio::test]
async fn a_line_that_the_topic_rejects_stops_nothing() {
    let emulator = emulator().await;
    emulator.set_faults(schema);
    let scratch = Scratch::new(&to_pubsub(&source("syslog", "tcp", ""), &emulator, ""));
    let mut process = scratch.start();
    send(address_of(&mut process).await, "one\nbad\ntwo\n").await;
    process.stop(Signal::TERM).await.assert(0, &[]);
    let mut delivered = published(&emulator);
    delivered.sort();
    assert_eq!(delivered, ["one", "two"]);
}

#[tokio::test]
async fn a_long_datagram_is_skipped_and_not_cut() {
    let scratch = Scratch::new(&printing("udp", "max_length = 4"));
    let mut process = scratch.start();
    let mut sender = Sender::connect("udp", &mut process, &scratch).await;
    for datagram in ["12345", "", "1234"] {
        sender.send(datagram).await;
    }
    assert_eq!(process.stop(Signal::TERM).await.assert(0, &["`max_length` of 4"]).stdout, "1234\n");
}

#[tokio::test]
async fn every_datagram_is_either_received_or_counted_as_dropped() {
    let scratch = Scratch::new(&(printing("udp", "receive_buffer_bytes = 8192") + EXPORTER));
    let mut process = scratch.start();
    let mut sender = Sender::connect("udp", &mut process, &scratch).await;
    let exporter = client_of(&mut process, "page").await;
    process.signal(Signal::STOP);
    for _ in 0..500 {
        sender.send("datagram").await;
    }
    process.signal(Signal::CONT);
    let dropped = |page: &Page| page.of("in", "source_kernel_drops_total");
    let page = Page::when(&exporter, "the counts", |page| {
        dropped(page) + page.of("in", "component_sent_events_total") == 500
            && dropped(page) == page.of("in", "component_discarded_events_total")
    });
    assert!(dropped(&page.await) > 0);
    process.logs("the kernel dropped").await;
}

#[tokio::test]
async fn connections_past_the_limit_wait_and_other_networks_are_turned_away() {
    let scratch =
        Scratch::new(&printing("tcp", "connection_limit = 1\npermit_origin = ['127.0.0.1/32']"));
    let mut process = scratch.start();
    let address = address_of(&mut process).await;
    let outsider = tokio::net::TcpSocket::new_v4().unwrap();
    outsider.bind("127.0.0.2:0".parse().unwrap()).unwrap();
    let mut outsider = outsider.connect(address).await.unwrap();
    outsider.write_all(b"outsider\n").await.ok();
    assert!(within_patience("the close", outsider.read_u8()).await.is_err());

    let (mut first, _second) = (send(address, "1\n").await, send(address, "3\n").await);
    process.prints("1\n").await;
    first.write_all(b"2\n").await.unwrap();
    drop(first);
    assert_eq!(process.prints("3\n").await, "1\n2\n3\n");
}

/// 300 MiB are under way, of which 64 fit.
#[tokio::test]
async fn many_long_lines_at_once_take_bounded_memory_and_hold_up_no_short_one() {
    let measure = "[transforms.size]\ntype = 'remap'\ninputs = ['in']\nsource = '.message = length!(.message)'\n";
    let config = source("socket", "tcp", "") + measure + &console("text").replace("'in'", "'size'");
    let scratch = Scratch::new(&config);
    let mut process = scratch.start();
    let (address, line) = (address_of(&mut process).await, "x".repeat(2 << 20) + "\n");
    // It takes the room that the others wait for, and stalls.
    let _stalled = send(address, vec![b'x'; 40 << 20]).await;
    let long = join_all((0..130).map(|_| async { drop(send(address, &line).await) }));
    let short = async {
        send(address, "short\n").await;
        process.prints("5\n").await;
    };
    within_patience("the senders", async { tokio::join!(long, short) }).await;
    process.prints(&"2097152\n".repeat(60)).await;
    process.assert_peak_memory_below(250);
    let printed = process.stop(Signal::TERM).await.assert(0, &[]).stdout.clone();
    assert_eq!(printed.matches("2097152\n").count(), 130);
}
