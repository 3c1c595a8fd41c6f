//! Reloads and stops.

use rustix::process::Signal;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{MODES, Sender, address_of, printing, send};
use crate::{
    client::{certificate, client_of},
    pipelines::{lines, numbers},
    reloads::reload,
    support::{Scratch, within_patience},
};

fn printed_lines(stdout: &str) -> Vec<&str> {
    stdout.lines().filter(|line| !line.is_empty()).collect()
}

#[tokio::test]
async fn a_sender_loses_nothing_through_reloads_that_change_and_rename_its_source() {
    for mode in MODES {
        let scratch = Scratch::new(&printing(mode, ""));
        let mut process = scratch.start();
        let mut sender = Sender::connect(mode, &mut process, &scratch).await;
        let address = if mode.starts_with("unix") {
            String::new()
        } else {
            address_of(&mut process).await.to_string()
        };
        for round in 0..6 {
            let mut config =
                printing(mode, &format!("host_key = 'h{round}'")).replace("127.0.0.1:0", &address);
            if round >= 3 {
                config = config
                    .replace("sources.in", "sources.renamed")
                    .replace("['in']", "['renamed']");
            }
            let sending = async {
                for number in round * 30..(round + 1) * 30 {
                    sender.send(format!("{number}\n")).await;
                    tokio::time::sleep(std::time::Duration::from_millis(1)).await;
                }
            };
            tokio::join!(sending, reload(&mut process, &scratch, &config, round + 1));
        }
        let ended = process.stop(Signal::TERM).await;
        assert_eq!(printed_lines(&ended.assert(0, &[]).stdout), numbers(0..180), "{mode}");
    }
}

#[tokio::test]
async fn a_reload_keeps_a_half_read_line_unless_its_sender_is_no_longer_welcome() {
    let tls = "tls.enabled = true\ntls.crt_file = 'server.pem'\n";
    let scratch = Scratch::new(&printing("tcp", tls));
    let (server, _) = (certificate(&scratch, "server"), certificate(&scratch, "friend"));
    let mut process = scratch.start();
    let mut stream =
        client_of(&mut process, "in").await.tls(&server, None).handshake(&[]).await.unwrap();
    stream.write_all(b"whole\nha").await.unwrap();
    process.prints("whole\n").await;
    reload(&mut process, &scratch, &printing("tcp", &format!("{tls}port_key = 'p'")), 1).await;
    stream.write_all(b"lf\n").await.unwrap();
    process.prints("whole\nhalf\n").await;

    let strict = format!("{tls}tls.verify_certificate = true\ntls.ca_file = 'friend.pem'");
    reload(&mut process, &scratch, &printing("tcp", &strict), 2).await;
    assert!(within_patience("the close", stream.read_u8()).await.is_err());
}

#[tokio::test]
async fn a_stop_delivers_what_the_kernel_had_accepted() {
    for mode in MODES {
        let more =
            if mode == "tcp" { "connection_limit = 2\nshutdown_timeout_secs = 0" } else { "" };
        let scratch = Scratch::new(&printing(mode, more));
        let mut process = scratch.start();
        process.logs("listening on").await;
        process.signal(Signal::STOP);
        let mut senders = Vec::new();
        for number in 0..5 {
            senders.push(Sender::connect(mode, &mut process, &scratch).await);
            senders[number].send(format!("{number}\n")).await;
        }
        process.signal(Signal::TERM);
        let ended = process.stop(Signal::CONT).await;
        let mut printed = printed_lines(&ended.assert(0, &[]).stdout);
        printed.sort();
        assert_eq!(printed, numbers(0..5), "{mode}");
    }
}

#[tokio::test]
async fn a_sender_that_never_pauses_neither_holds_up_a_stop_nor_leaves_half_a_line() {
    let scratch = Scratch::new(&printing("tcp", "shutdown_timeout_secs = 0"));
    let mut process = scratch.start();
    let mut stream = send(address_of(&mut process).await, "").await;
    let line = "x".repeat(9999);
    let text = lines([&line; 10]);
    let sending = async { while stream.write_all(text.as_bytes()).await.is_ok() {} };
    let stopping = async {
        process.prints("\n").await;
        process.stop(Signal::TERM).await
    };
    let (_, ended) = tokio::join!(within_patience("the close", sending), stopping);
    assert!(ended.assert(0, &[]).stdout.lines().all(|printed| printed == line));
}

#[tokio::test]
async fn an_old_connection_is_asked_to_close_and_heard_to_its_end() {
    let scratch = Scratch::new(&printing("tcp", "max_connection_duration_secs = 0"));
    let mut process = scratch.start();
    let mut stream = send(address_of(&mut process).await, "be").await;
    assert!(within_patience("the close", stream.read_u8()).await.is_err());
    stream.write_all(b"gun").await.unwrap();
    drop(stream);
    process.prints("begun\n").await;
}
