//! A listening socket that components hand on to each other, so that a reload refuses nobody.

use std::{
    convert::Infallible,
    io,
    net::SocketAddr,
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Duration,
};

use snafu::{ResultExt, Snafu};
use socket2::SockRef;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use vector_gcp_component::{Context, Resources};

/// The connections that wait in the kernel to be accepted.
const BACKLOG: u32 = 1024;
/// The pause after a failure to accept, which would otherwise repeat at once.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// A port that cannot be had.
#[derive(Debug, Snafu)]
#[snafu(display("cannot listen on {address}: {source}; free the port or change `address`"))]
pub struct BindError {
    address: SocketAddr,
    source: io::Error,
}

/// A bound TCP port. It closes when the last component that has it lets go.
pub struct Port {
    socket: TcpListener,
    address: SocketAddr,
    /// What those components share.
    pub state: Resources,
}

/// Every port of the process.
#[derive(Default)]
struct Ports(Mutex<Vec<Weak<Port>>>);

impl Port {
    /// The port that the process has at `address`, or else a new one. For port 0, that is the one
    /// which the component's predecessor got.
    pub fn bind(address: SocketAddr, context: &Context) -> Result<Arc<Self>, BindError> {
        let Ok(ports) =
            context.host.resources.lasting("", || Ok::<_, Infallible>(Ports::default()));
        let mut ports = ports.0.lock().unwrap_or_else(PoisonError::into_inner);
        ports.retain(|port| port.strong_count() > 0);
        let held = ports.iter().filter_map(Weak::upgrade);
        let namesakes: Vec<_> = held.filter(|port| port.address.port() == address.port()).collect();
        let port = match namesakes.iter().find(|port| port.address == address) {
            Some(port) => Arc::clone(port),
            None => context
                .inheritance
                .shared(address.to_string(), || Self::listen(address, &namesakes))
                .inspect(|port| ports.push(Arc::downgrade(port)))
                .context(BindSnafu { address })?,
        };
        tracing::info!("listening on {}", port.address);
        Ok(port)
    }

    /// A reload may move a port from one address to another that overlaps it, such as `0.0.0.0`. The
    /// two sockets then share the port, but only for the moment of binding, so that no other
    /// process can join them.
    fn listen(address: SocketAddr, namesakes: &[Arc<Self>]) -> io::Result<Self> {
        let share = |is_shared| {
            namesakes
                .iter()
                .try_for_each(|port| SockRef::from(&port.socket).set_reuse_port(is_shared))
        };
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.set_reuseport(!namesakes.is_empty())?;
        share(true)?;
        let listening = socket.bind(address).and_then(|()| socket.listen(BACKLOG));
        share(false)?;
        let socket = listening?;
        SockRef::from(&socket).set_reuse_port(false)?;
        Ok(Self { address: socket.local_addr()?, socket, state: Resources::default() })
    }

    /// The next connection. A failure, such as running out of descriptors, is logged and waited
    /// out. Cancel-safe.
    pub async fn accept(&self) -> (TcpStream, SocketAddr) {
        loop {
            match self.socket.accept().await {
                Ok(accepted) => return accepted,
                Err(error) => tracing::warn!("cannot accept a connection: {error}"),
            }
            tokio::time::sleep(ACCEPT_BACKOFF).await;
        }
    }
}
