//! Something on the path to one server: a faulty network, or an HTTP proxy.

use std::{
    future,
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream},
    sync::Notify,
};

pub struct Relay {
    pub address: SocketAddr,
    /// The `CONNECT` requests so far.
    pub heads: Mutex<Vec<String>>,
    /// Open connections go silent.
    pub freeze: Notify,
    /// Open connections are closed.
    pub cut: Notify,
}

impl Relay {
    /// With `verdict`, a status line's tail, it expects `CONNECT` and answers that first.
    pub async fn start(target: SocketAddr, verdict: Option<&'static str>) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let relay = Arc::new(Self {
            address: listener.local_addr().unwrap(),
            heads: Mutex::default(),
            freeze: Notify::new(),
            cut: Notify::new(),
        });
        let shared = relay.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(shared.clone().serve(BufReader::new(client), target, verdict));
            }
        });
        relay
    }

    async fn serve(
        self: Arc<Self>,
        mut client: BufReader<TcpStream>,
        target: SocketAddr,
        verdict: Option<&str>,
    ) {
        if let Some(verdict) = verdict {
            let mut head = String::new();
            while client.read_line(&mut head).await.unwrap() > "\r\n".len() {}
            self.heads.lock().unwrap().push(head);
            client.write_all(format!("HTTP/1.1 {verdict}\r\n\r\n").as_bytes()).await.unwrap();
        }
        let mut server = TcpStream::connect(target).await.unwrap();
        tokio::select! {
            biased;
            () = self.cut.notified() => {}
            () = self.freeze.notified() => future::pending().await,
            _ = copy_bidirectional(&mut client, &mut server) => {}
        }
    }
}
