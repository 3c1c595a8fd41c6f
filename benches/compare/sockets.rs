//! Sends events to the `socket` and `syslog` sources.

use std::{net::SocketAddr, time::Duration};

use futures::future::try_join_all;
use tokio::{
    io::AsyncWriteExt,
    net::{TcpStream, UdpSocket},
    time::sleep,
};
use vector_gcp_emulator::Emulator;

use crate::{
    Result,
    workload::{Feed, Workload},
};

/// What each side asks the kernel to buffer of UDP.
pub const RECEIVE_BUFFER_BYTES: usize = 4 << 20;
/// So many datagrams fit in that, and no more are ever undelivered, so none is dropped.
const WINDOW: u64 = 4000;
/// A TCP sender writes so many lines at a time.
const LINES: usize = 100;
/// Events repeat after this many, so that making them costs nothing during a run.
const DISTINCT_EVENTS: usize = 32_000;
const POLL: Duration = Duration::from_millis(10);

/// Returns once all is sent, or at once if the row has another source.
pub async fn send(
    row: &Workload,
    address: SocketAddr,
    events: u64,
    server: &Emulator,
) -> Result<()> {
    let lines = || row.input.lines().take(DISTINCT_EVENTS).collect::<Vec<_>>();
    match row.feed {
        Feed::Tcp(senders) => stream(&lines(), address, events, senders.get()).await,
        Feed::Udp => datagrams(&lines(), address, events, server).await,
        _ => Ok(()),
    }
}

async fn stream(lines: &[String], address: SocketAddr, events: u64, senders: usize) -> Result<()> {
    let writes: Vec<_> = lines.chunks(LINES).map(|lines| lines.join("\n") + "\n").collect();
    let send = async |sender| -> Result<()> {
        let mut stream = loop {
            match TcpStream::connect(address).await {
                Ok(stream) => break stream,
                Err(_) => sleep(POLL).await,
            }
        };
        for number in (sender..events as usize / LINES).step_by(senders) {
            stream.write_all(writes[number % writes.len()].as_bytes()).await?;
        }
        Ok(())
    };
    try_join_all((0..senders).map(send)).await.map(drop)
}

async fn datagrams(
    lines: &[String],
    address: SocketAddr,
    events: u64,
    server: &Emulator,
) -> Result<()> {
    let bound = format!("0100007F:{:04X} ", address.port());
    while !std::fs::read_to_string("/proc/net/udp")?.contains(&bound) {
        sleep(POLL).await;
    }
    // Vector sizes its buffer just after it binds.
    sleep(10 * POLL).await;
    let socket = UdpSocket::bind("127.0.0.1:0").await?;
    socket.connect(address).await?;
    for (line, sent) in lines.iter().cycle().zip(0..events) {
        if sent % LINES as u64 == 0 {
            server.wait_for(|counters| counters.messages + WINDOW > sent).await?;
        }
        socket.send(line.as_bytes()).await?;
    }
    Ok(())
}
