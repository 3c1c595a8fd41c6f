//! One connection: TLS, HTTP of either version, and the faults that end it.

use std::{
    convert::Infallible,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use hyper::service::service_fn;
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use rustls::ServerConfig;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    sync::Notify,
};
use tokio_rustls::TlsAcceptor;

use crate::{service, socket::Socket, state::Shared};

/// What the calls of one connection share.
pub(crate) struct Connection {
    pub id: u64,
    pub shared: Arc<Shared>,
    closing: Notify,
    reset: AtomicBool,
}

impl Connection {
    pub fn go_away(&self) {
        self.closing.notify_one();
    }

    pub fn reset(&self) {
        self.reset.store(true, Ordering::Release);
        self.closing.notify_one();
    }

    pub fn is_reset(&self) -> bool {
        self.reset.load(Ordering::Acquire)
    }
}

#[derive(Clone)]
pub(crate) struct Transport {
    http: auto::Builder<TokioExecutor>,
    tls: Option<TlsAcceptor>,
}

impl Transport {
    pub fn new(max_concurrent_streams: u32, tls: Option<ServerConfig>) -> Self {
        let mut http = auto::Builder::new(TokioExecutor::new());
        http.http2()
            .max_concurrent_streams(max_concurrent_streams)
            // One busy stream must not starve the others of window.
            .initial_connection_window_size(16 << 20)
            // A client whose deadlines expire together cancels every stream at once.
            .max_pending_accept_reset_streams(usize::MAX);
        let tls = tls.map(|mut config| {
            if config.alpn_protocols.is_empty() {
                config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
            }
            TlsAcceptor::from(Arc::new(config))
        });
        Self { http, tls }
    }

    /// Errors are not reported: a failed handshake or a broken connection is the client's to see.
    pub async fn serve(self, stream: TcpStream, id: u64, shared: Arc<Shared>) {
        let _ = stream.set_nodelay(true);
        let connection = Arc::new(Connection {
            id,
            shared,
            closing: Notify::new(),
            reset: AtomicBool::new(false),
        });
        let socket = Socket { stream, connection: connection.clone() };
        match &self.tls {
            None => self.serve_http(socket, connection).await,
            Some(tls) => {
                if let Ok(socket) = tls.accept(socket).await {
                    self.serve_http(socket, connection).await;
                }
            }
        }
    }

    async fn serve_http(
        &self,
        io: impl AsyncRead + AsyncWrite + Unpin + 'static,
        connection: Arc<Connection>,
    ) {
        let service = service_fn(|request| {
            let connection = connection.clone();
            async move { Ok::<_, Infallible>(service::answer(&connection, request).await) }
        });
        let mut http = pin!(self.http.serve_connection(TokioIo::new(io), service));
        while !connection.is_reset() {
            tokio::select! {
                _ = &mut http => return,
                () = connection.closing.notified() => http.as_mut().graceful_shutdown(),
            }
        }
    }
}
