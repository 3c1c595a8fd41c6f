//! Binds an address and accepts connections, up to a limit.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;
use snafu::{ResultExt, Snafu};
use tokio::{
    net::{TcpListener, TcpSocket},
    sync::Semaphore,
    task::JoinSet,
};
use tokio_rustls::TlsAcceptor;
use tracing::Instrument;
use vector_gcp_config::Diagnostic;

use super::{
    Handler,
    connection::{self, Site},
    limits,
    tls::ListenerTls,
};
use crate::{
    component::{BoxError, Claim},
    config::Options,
    topology::Shutdown,
};

/// The pause after a failure to accept, which would otherwise repeat at once.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// Where and how a component listens.
#[derive(Clone, Debug)]
pub struct ListenerConfig {
    address: SocketAddr,
    tls: ListenerTls,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
struct TlsSection {
    tls: ListenerTls,
}

#[derive(Debug, Snafu)]
#[snafu(display("cannot listen on {address}: {source}; free the port or change `address`"))]
struct BindError {
    address: SocketAddr,
    source: io::Error,
}

pub struct Listener {
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
    /// The shortest and longest age at which a connection is asked to close.
    max_age: Option<(Duration, Duration)>,
}

impl ListenerConfig {
    pub fn plain(address: SocketAddr) -> Self {
        Self { address, tls: ListenerTls::default() }
    }

    /// Reads `tls` and then the component's own options, among which `address` finds the address.
    pub fn load<T: serde::de::DeserializeOwned>(
        options: &mut Options<'_>,
        address: fn(&T) -> SocketAddr,
    ) -> Result<(Self, T), Diagnostic> {
        for path in ["tls.verify_hostname", "tls.server_name"] {
            options.ignore(path, "it concerns only outgoing connections");
        }
        let TlsSection { tls } = options.extract()?;
        tls.check(options)?;
        let own = options.finish()?;
        Ok((Self { address: address(&own), tls }, own))
    }

    /// The schema of what [`load`](Self::load) reads itself.
    pub fn schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        generator.subschema_for::<TlsSection>()
    }

    pub fn claim(&self) -> Option<Claim> {
        Some(Claim::Listener(self.address))
    }

    pub fn scheme(&self) -> &'static str {
        if self.tls.is_enabled() { "https" } else { "http" }
    }

    pub fn bind(&self) -> Result<Listener, BoxError> {
        let tls = self.tls.acceptor()?;
        let socket = listen(self.address).context(BindSnafu { address: self.address })?;
        tracing::info!("listening on {}", socket.local_addr()?);
        Ok(Listener { socket, tls, max_age: None })
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(limits::CONNECTIONS as u32)
}

impl Listener {
    /// Asks connections to close at about this age, so that their senders spread over replicas.
    /// `jitter` is a share of it, from 0 to 1.
    pub fn with_max_age(self, secs: Option<u64>, jitter: f64) -> Self {
        let age = |secs: u64, factor| {
            Duration::try_from_secs_f64(secs as f64 * factor).unwrap_or(Duration::MAX)
        };
        Self {
            max_age: secs.map(|secs| (age(secs, 1.0 - jitter), age(secs, 1.0 + jitter))),
            ..self
        }
    }

    /// Serves until the shutdown begins, and returns once the requests under way are answered.
    pub async fn serve(self, handler: impl Handler, shutdown: Shutdown) {
        let Self { socket, tls, max_age } = self;
        let seats = Arc::new(Semaphore::new(limits::CONNECTIONS));
        let site = Arc::new(Site { handler, tls, seats, shutdown });
        let mut connections = JoinSet::new();
        loop {
            let has_room = connections.len() < limits::CONNECTIONS + limits::REFUSED_CONNECTIONS;
            let accepted = tokio::select! {
                biased;
                () = site.shutdown.begun() => break,
                Some(_) = connections.join_next() => continue,
                accepted = socket.accept(), if has_room => accepted,
            };
            match accepted {
                Ok((stream, peer)) => {
                    let max_age = max_age.map_or(Duration::MAX, |(least, most)| {
                        least + Duration::from_secs(fastrand::u64(..=(most - least).as_secs()))
                    });
                    let serve = connection::serve(Arc::clone(&site), stream, peer, max_age);
                    connections.spawn(serve.in_current_span());
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_BACKOFF).await;
                }
            }
        }
        drop(socket);
        while connections.join_next().await.is_some() {}
    }
}
