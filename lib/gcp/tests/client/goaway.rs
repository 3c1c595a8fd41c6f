//! Which calls are known never to have been processed, against a server that speaks raw frames.

use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};
use vector_gcp_client::Code;

use crate::{call, grpc, open};

const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const GOAWAY: u8 = 7;

pub fn frame(kind: u8, stream: u32, words: &[u32]) -> Vec<u8> {
    let head = [0, 0, 4 * words.len() as u8, kind, 0].into_iter().chain(stream.to_be_bytes());
    head.chain(words.iter().flat_map(|word| word.to_be_bytes())).collect()
}

pub fn settings() -> Vec<u8> {
    frame(SETTINGS, 0, &[])
}

/// Reads the client's preface, and its frames until `calls` have begun.
pub async fn await_calls(stream: &mut TcpStream, mut calls: usize) {
    stream.read_exact(&mut [0; 24]).await.unwrap();
    while calls > 0 {
        let mut head = [0; 9];
        stream.read_exact(&mut head).await.unwrap();
        let length = u16::from_be_bytes([head[1], head[2]]);
        stream.read_exact(&mut vec![0; length.into()]).await.unwrap();
        calls -= usize::from(head[3] == HEADERS);
    }
}

/// Of two calls, how many are unprocessed if the server sends `greeting`, then `last` once `begun`
/// calls have begun, and closes.
async fn unprocessed(greeting: &[u8], begun: usize, last: &[u8]) -> usize {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = grpc(open(json!({ "emulator_endpoint": listener.local_addr().unwrap() })).await);
    let server = async {
        let (mut stream, _) = listener.accept().await.unwrap();
        stream.write_all(greeting).await.unwrap();
        await_calls(&mut stream, begun).await;
        stream.write_all(last).await.unwrap();
        stream.shutdown().await.unwrap();
        stream
    };
    let (first, second, _stream) = tokio::join!(call(&client), call(&client), server);
    let statuses = [first.unwrap_err(), second.unwrap_err()];
    assert!(statuses.iter().all(|status| status.code == Code::Unavailable), "{statuses:?}");
    statuses.iter().filter(|status| status.unprocessed).count()
}

#[tokio::test]
async fn only_calls_past_a_goaways_last_stream_are_unprocessed() {
    for error in [0, 2] {
        for (last_stream, expected) in [(0, 2), (1, 1), (3, 0)] {
            let goaway = frame(GOAWAY, 0, &[last_stream, error]);
            assert_eq!(unprocessed(&settings(), 2, &goaway).await, expected);
        }
    }
}

#[tokio::test]
async fn of_resets_only_refused_stream_is_unprocessed() {
    let resets = [frame(RST_STREAM, 1, &[7]), frame(RST_STREAM, 3, &[2])].concat();
    assert_eq!(unprocessed(&settings(), 2, &resets).await, 1);
}

#[tokio::test]
async fn a_goaway_before_any_call_is_unprocessed_but_a_hangup_is_an_outage() {
    assert_eq!(unprocessed(&[settings(), frame(GOAWAY, 0, &[0, 0])].concat(), 0, &[]).await, 2);
    assert_eq!(unprocessed(&[], 0, &[]).await, 0);
}
