//! The `socket` and `syslog` sources.

mod lifetime;
mod limits;
mod outside;

use std::{fs, net::SocketAddr, os::unix::fs::PermissionsExt};

use rustix::process::Signal;
use tokio::{
    io::{AsyncWrite, AsyncWriteExt},
    net::{TcpStream, UdpSocket, UnixDatagram, UnixStream},
};

use crate::{
    client::{certificate, client_of},
    pipelines::assert_refused,
    support::{Process, Scratch, repository},
};

const MODES: [&str; 4] = ["tcp", "udp", "unix_stream", "unix_datagram"];

/// A source `in` on a free port or at `in.sock`, with `more` options.
fn source(kind: &str, mode: &str, more: &str) -> String {
    let place =
        if mode.starts_with("unix") { "path = 'in.sock'" } else { "address = '127.0.0.1:0'" };
    format!("[sources.in]\ntype = '{kind}'\nmode = '{mode}'\n{place}\n{more}\n")
}

/// A `socket` source whose messages are printed.
fn printing(mode: &str, more: &str) -> String {
    source("socket", mode, more) + &console("text")
}

fn console(codec: &str) -> String {
    format!("[sinks.out]\ntype = 'console'\ninputs = ['in']\nencoding.codec = '{codec}'\n")
}

async fn address_of(process: &mut Process) -> SocketAddr {
    client_of(process, "in").await.address
}

async fn send(address: SocketAddr, bytes: impl AsRef<[u8]>) -> TcpStream {
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(bytes.as_ref()).await.unwrap();
    stream
}

/// A client of any mode.
enum Sender {
    Stream(Box<dyn AsyncWrite + Unpin>),
    Udp(UdpSocket),
    Unix(UnixDatagram),
}

impl Sender {
    async fn connect(mode: &str, process: &mut Process, scratch: &Scratch) -> Self {
        process.logs("id=in}: listening on").await;
        let path = scratch.path("in.sock");
        match mode {
            "tcp" => Self::Stream(Box::new(send(address_of(process).await, "").await)),
            "udp" => {
                let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
                socket.connect(address_of(process).await).await.unwrap();
                Self::Udp(socket)
            }
            "unix_datagram" => {
                let socket = UnixDatagram::unbound().unwrap();
                socket.connect(path).unwrap();
                Self::Unix(socket)
            }
            _ => Self::Stream(Box::new(UnixStream::connect(path).await.unwrap())),
        }
    }

    async fn send(&mut self, bytes: impl AsRef<[u8]>) {
        match self {
            Self::Stream(stream) => stream.write_all(bytes.as_ref()).await.unwrap(),
            Self::Udp(socket) => _ = socket.send(bytes.as_ref()).await.unwrap(),
            Self::Unix(socket) => _ = socket.send(bytes.as_ref()).await.unwrap(),
        }
    }
}

#[tokio::test]
async fn every_recorded_socket_matches() {
    let mut compared = 0;
    for case in fs::read_dir(repository("tests/vector-golden/sockets")).unwrap() {
        let case = case.unwrap().path();
        let text = |name| fs::read_to_string(case.join(name)).unwrap();
        let config = text("config.toml");
        let mode = config.split("mode = \"").nth(1).unwrap().split('"').next().unwrap();
        let scratch = Scratch::new(&config);
        let mut process = scratch.start();
        let mut sender = Sender::connect(mode, &mut process, &scratch).await;
        for part in text("input").split('\0') {
            sender.send(part).await;
        }
        drop(sender);
        let ended = process.stop(Signal::TERM).await;
        assert_eq!(ended.assert(0, &[]).stdout, text("expected"), "{}", case.display());
        compared += 1;
    }
    assert!(compared >= 8);
}

#[tokio::test]
async fn what_does_not_parse_is_kept_in_its_place() {
    let valid = "<13>1 2020-01-01T00:00:00Z web app - - - \u{feff}sound";
    for (kind, more, sound) in
        [("syslog", "", valid), ("socket", "decoding.codec = 'json'", r#"{"message":"sound"}"#)]
    {
        let scratch = Scratch::new(&(source(kind, "tcp", more) + &console("json")));
        let mut process = scratch.start();
        send(address_of(&mut process).await, format!("404 not found\r\n\r\n{sound}\n{{<\n")).await;
        let ended = process.stop(Signal::TERM).await;
        let printed = ended
            .assert(0, &["line 1 of 127.0.0.1:", "kept as the event's message"])
            .stdout
            .lines();
        let events: Vec<serde_json::Value> =
            printed.map(|it| serde_json::from_str(it).unwrap()).collect();
        let messages: Vec<_> = events.iter().map(|event| &event["message"]).collect();
        assert_eq!(messages, ["404 not found", "sound", "{<"]);
        assert_eq!([&events[0]["host"], &events[0]["source_type"]], ["127.0.0.1", kind]);
    }
}

#[tokio::test]
async fn a_frame_that_is_cut_short_on_standard_input_is_an_error() {
    let config = "[sources.in]\ntype = 'stdin'\nframing.method = 'octet_counting'\n";
    let ended = Scratch::new(&(config.to_owned() + &console("text"))).run("2 ok9 short").await;
    assert_eq!(ended.assert(1, &["frame 2 is cut short"]).stdout, "ok\n");
}

#[tokio::test]
async fn tls_takes_only_clients_with_a_trusted_certificate() {
    let tls = "tls = { enabled = true, crt_file = 'server.pem', ca_file = 'friend.pem', verify_certificate = true }";
    let scratch = Scratch::new(&printing("tcp", tls));
    let [server, friend, stranger] =
        ["server", "friend", "stranger"].map(|name| certificate(&scratch, name));
    let mut process = scratch.start();
    let client = client_of(&mut process, "in").await;
    send(client.address, "plain\n").await;
    for (own, line) in
        [(None, "nobody\n"), (Some(&stranger), "stranger\n"), (Some(&friend), "friend")]
    {
        let mut stream = client.tls(&server, own).handshake(&[]).await.unwrap();
        stream.write_all(line.as_bytes()).await.ok();
    }
    let ended = process.stop(Signal::TERM).await;
    assert_eq!(ended.assert(0, &["the TLS handshake with 127.0.0.1"]).stdout, "friend\n");
}

#[tokio::test]
async fn a_socket_file_is_taken_over_only_from_the_dead_and_goes_at_a_stop() {
    for mode in ["unix", "unix_datagram"] {
        let scratch = Scratch::new(&printing(mode, "socket_file_mode = 0o622"));
        scratch.write("in.sock", "somebody's");
        scratch.start().exit().await.assert(78, &["cannot listen on in.sock", "change `path`"]);
        assert_eq!(scratch.read("in.sock"), "somebody's");
        fs::remove_file(scratch.path("in.sock")).unwrap();

        let mut first = scratch.start();
        first.logs("listening on in.sock").await;
        scratch.start().exit().await.assert(78, &["cannot listen on in.sock"]);
        first.stop(Signal::KILL).await;
        let mut second = scratch.start();
        Sender::connect(mode, &mut second, &scratch).await.send("hello").await;
        assert_eq!(
            fs::metadata(scratch.path("in.sock")).unwrap().permissions().mode() & 0o777,
            0o622
        );
        assert_eq!(second.stop(Signal::TERM).await.assert(0, &[]).stdout, "hello\n");
        assert!(!scratch.path("in.sock").exists());
    }
}

#[tokio::test]
async fn options_that_cannot_work_are_refused() {
    let twice = |mode| {
        let second = source("syslog", mode, "").replace("sources.in", "sources.again");
        (printing(mode, "") + &second).replace(":0'", ":5140'")
    };
    assert_refused([
        (
            printing("udp", "multicast_groups = ['224.0.0.2']"),
            "`multicast_groups` is not supported",
        ),
        (printing("udp", "tls.enabled = true"), "unknown key `tls`"),
        (printing("tcp", "").replace("address", "#"), "needs an `address`"),
        (
            printing("tcp", "").replace("127.0.0.1:0", "systemd#1"),
            "systemd cannot pass in a socket",
        ),
        (printing("tcp", "permit_origin = ['10.0.0.1']"), "is not a network"),
        (printing("unix", "socket_file_mode = 666"), "write it in octal"),
        (printing("tcp", "framing.length_delimited.length_field_length = 9"), "from 1 to 8 bytes"),
        (twice("udp"), "cannot both listen on the same port"),
        (twice("unix"), "cannot both listen on the same path"),
    ])
    .await;
}
