//! A server for HTTP/1.1 and HTTP/2 that records requests and answers as a test says.

use std::{convert::Infallible, future, net::SocketAddr, sync::Arc};

use bytes::Bytes;
use http::{HeaderMap, Response, request::Parts};
use http_body_util::{BodyExt, Full, combinators::BoxBody};
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use serde_json::{Value, json};
use tokio::{
    net::{TcpListener, TcpSocket},
    sync::{Notify, Semaphore, watch},
};
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;

pub type Reply = Response<BoxBody<Bytes, Infallible>>;

pub struct Seen {
    /// Connections are numbered as they are accepted.
    pub connection: usize,
    pub head: Parts,
    pub body: Bytes,
}

impl Seen {
    pub fn header(&self, name: &str) -> &str {
        self.head.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

#[derive(Default)]
pub struct Setup {
    pub tls: Option<TlsAcceptor>,
    pub max_streams: Option<u32>,
    /// Each reply waits for [`Server::release`].
    pub held: bool,
}

pub struct Server {
    pub address: SocketAddr,
    seen: watch::Sender<Vec<Arc<Seen>>>,
    gate: Semaphore,
    going_away: Notify,
}

impl Server {
    pub async fn echo(setup: Setup) -> Arc<Self> {
        Self::with(setup, |seen, _| Some(echo(seen))).await
    }

    pub async fn start(
        answer: impl Fn(&Seen, usize) -> Option<Reply> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Self::with(Setup::default(), answer).await
    }

    /// `answer` gets each request and its number, and hangs by returning `None`.
    async fn with(
        setup: Setup,
        answer: impl Fn(&Seen, usize) -> Option<Reply> + Send + Sync + 'static,
    ) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Arc::new(Self {
            address: listener.local_addr().unwrap(),
            seen: watch::Sender::default(),
            gate: Semaphore::new(if setup.held { 0 } else { Semaphore::MAX_PERMITS }),
            going_away: Notify::new(),
        });
        let shared = Arc::new((server.clone(), setup, answer));
        tokio::spawn(async move {
            for connection in 0.. {
                let (tcp, _) = listener.accept().await.unwrap();
                tcp.set_nodelay(true).unwrap();
                let shared = shared.clone();
                tokio::spawn(async move {
                    let (server, setup, _) = &*shared;
                    let io = match &setup.tls {
                        Some(tls) => Either::Left(tls.accept(tcp).await.ok()?),
                        None => Either::Right(tcp),
                    };
                    let service = service_fn(|request| {
                        let shared = shared.clone();
                        async move { shared.0.handle(connection, request, &shared.2).await }
                    });
                    let mut builder = auto::Builder::new(TokioExecutor::new());
                    builder.http2().max_concurrent_streams(setup.max_streams);
                    let mut serving = Box::pin(builder.serve_connection(TokioIo::new(io), service));
                    tokio::select! {
                        _ = &mut serving => return None,
                        () = server.going_away.notified() => serving.as_mut().graceful_shutdown(),
                    }
                    serving.await.ok()
                });
            }
        });
        server
    }

    async fn handle(
        &self,
        connection: usize,
        request: http::Request<Incoming>,
        answer: impl Fn(&Seen, usize) -> Option<Reply>,
    ) -> hyper::Result<Reply> {
        let (head, body) = request.into_parts();
        let seen = Arc::new(Seen { connection, head, body: body.collect().await?.to_bytes() });
        let reply = answer(&seen, self.seen.borrow().len());
        self.seen.send_modify(|all| all.push(seen));
        self.gate.acquire().await.unwrap().forget();
        match reply {
            Some(reply) => Ok(reply),
            None => future::pending().await,
        }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Connection options that lead here without credentials.
    pub fn as_emulator(&self) -> Value {
        json!({ "emulator_endpoint": self.address })
    }

    pub fn seen(&self) -> Vec<Arc<Seen>> {
        self.seen.borrow().clone()
    }

    pub fn last(&self) -> Arc<Seen> {
        self.seen().pop().unwrap()
    }

    pub async fn wait_for(&self, requests: usize) {
        self.seen.subscribe().wait_for(|seen| seen.len() >= requests).await.unwrap();
    }

    pub fn release(&self, replies: usize) {
        self.gate.add_permits(replies);
    }

    pub fn go_away(&self) {
        self.going_away.notify_waiters();
    }
}

/// A port that refuses connections, and that nothing else can take while the socket lives.
pub fn closed_port() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    (socket, address)
}

pub fn reply(status: u16, headers: &[(&str, &str)], body: impl Into<Bytes>) -> Reply {
    let head = Response::builder().status(status);
    let head = headers.iter().fold(head, |head, (name, value)| head.header(*name, *value));
    head.body(Full::new(body.into()).boxed()).unwrap()
}

pub fn grpc_reply(body: impl Into<Bytes>, status: &str) -> Reply {
    let mut trailers = HeaderMap::new();
    trailers.insert("grpc-status", status.parse().unwrap());
    Response::new(Full::new(body.into()).with_trailers(future::ready(Some(Ok(trailers)))).boxed())
}

pub fn echo(seen: &Seen) -> Reply {
    match seen.header("content-type") {
        "application/grpc" => grpc_reply(seen.body.clone(), "0"),
        _ => reply(200, &[], seen.body.clone()),
    }
}
