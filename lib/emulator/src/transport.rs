//! Serves a connection: TLS, HTTP of either version, and the faults that end it.

use std::{pin::pin, sync::Arc};

use hyper::service::service_fn;
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use rustls::ServerConfig;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};
use tokio_rustls::TlsAcceptor;

use crate::{connection::Connection, service, socket::Socket, state::Shared};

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
        let connection = Arc::new(Connection::new(id, shared));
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
            async move { service::answer(&connection, request).await }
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
