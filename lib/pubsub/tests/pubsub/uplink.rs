//! A slow uplink for real, scaled down: a relay whose connections share one rate.

use std::{collections::HashSet, io, net::SocketAddr, sync::Arc, time::Duration};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpSocket, TcpStream},
    sync::Mutex,
    time::{Interval, MissedTickBehavior, interval},
};
use vector_gcp_pubsub::Message;

use crate::{PROTOCOLS, deliver_all, emulator, open, quick, sink};

/// 2 MB a second.
const TURN: (usize, Duration) = (10_000, Duration::from_millis(5));
const MESSAGES: usize = 800;

async fn relay(target: SocketAddr) -> SocketAddr {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(32 << 10).unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let (address, listener) = (socket.local_addr().unwrap(), socket.listen(128).unwrap());
    let mut turns = interval(TURN.1);
    turns.set_missed_tick_behavior(MissedTickBehavior::Skip);
    let turns = Arc::new(Mutex::new(turns));
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(forward(client, target, turns.clone()));
        }
    });
    address
}

async fn forward(
    mut client: TcpStream,
    target: SocketAddr,
    turns: Arc<Mutex<Interval>>,
) -> io::Result<()> {
    let mut server = TcpStream::connect(target).await?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.split(), server.split());
    let upload = async {
        let mut buffer = [0; TURN.0];
        while let read @ 1.. = from_client.read(&mut buffer).await? {
            turns.lock().await.tick().await;
            to_server.write_all(&buffer[..read]).await?;
        }
        Ok(())
    };
    tokio::select! {
        ended = upload => ended,
        ended = tokio::io::copy(&mut from_server, &mut to_client) => ended.map(drop),
    }
}

/// A full request needs 4 s of the link, and has 2.
#[tokio::test]
async fn requests_that_the_uplink_cannot_carry_in_time_shrink_until_all_arrive() {
    let run = async |protocol, keys: usize| {
        let (emulator, mut options) = (emulator().await, quick(protocol));
        options.request.timeout_secs = Duration::from_secs(2).into();
        let builder = sink(&emulator, options).emulator_endpoint(relay(emulator.address()).await);
        let message = |n: usize| {
            let key = n.checked_rem(keys).map(|key| key.to_string()).unwrap_or_default();
            Message::new(vec![b'x'; 10_000])
                .with_attribute("n", n.to_string())
                .with_ordering_key(key)
        };
        deliver_all(&open(builder).await, (0..MESSAGES).map(message).collect()).await;

        let mut arrived = HashSet::new();
        for message in emulator.messages() {
            let n: usize = message.attributes["n"].parse().unwrap();
            arrived.insert(n);
            assert!(n < keys || arrived.contains(&(n - keys)), "{n} overtook its predecessor");
        }
        assert_eq!(arrived.len(), MESSAGES);
    };
    futures::future::join_all(
        PROTOCOLS.iter().flat_map(|protocol| [0, 8].map(|keys| run(*protocol, keys))),
    )
    .await;
}
