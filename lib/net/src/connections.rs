//! Accepts TCP and Unix connections, up to a limit.

use std::{
    io::{self, ErrorKind},
    os::fd::{AsFd, BorrowedFd},
    time::Duration,
};

use socket2::{SockRef, Socket, Type};
use tokio::{
    net::{TcpListener, TcpStream, UnixListener, UnixStream},
    sync::watch,
};
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;

use crate::{Address, Peer, Transport};

/// The pause after a failure to accept, which would otherwise repeat at once.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// A connection as it is accepted.
pub type Plain = Either<TcpStream, UnixStream>;

/// A connection after its TLS handshake, if it has one.
pub type Stream = Either<Plain, Box<TlsStream<Plain>>>;

/// The transport of a TCP port or a Unix stream socket.
pub struct Connections {
    listener: Either<TcpListener, UnixListener>,
    /// How many are open, whichever component accepted them.
    open: watch::Sender<usize>,
}

/// A new connection.
pub struct Accepted {
    /// Its bytes.
    pub stream: Plain,
    /// Its other end.
    pub peer: Peer,
    /// To be kept for as long as it is open.
    pub place: Place,
}

/// A connection's place within its port's limit.
pub struct Place(watch::Sender<usize>);

impl Drop for Place {
    fn drop(&mut self) {
        self.0.send_modify(|open| *open -= 1);
    }
}

impl Transport for Connections {
    const TYPE: Type = Type::STREAM;

    fn open(socket: Socket, address: &Address) -> io::Result<Self> {
        socket.listen(Self::BACKLOG.into())?;
        let listener = match address {
            Address::Ip(_) => Either::Left(TcpListener::from_std(socket.into())?),
            Address::Unix(_) => Either::Right(UnixListener::from_std(socket.into())?),
        };
        Ok(Self { listener, open: watch::Sender::new(0) })
    }
}

impl AsFd for Connections {
    fn as_fd(&self) -> BorrowedFd<'_> {
        either_fd(&self.listener)
    }
}

impl Connections {
    /// The connections that wait in the kernel to be accepted.
    pub const BACKLOG: u16 = 1024;

    /// The next connection, once fewer than `limit` are open. A failure, such as running out of
    /// descriptors, is logged and waited out. Cancel-safe.
    pub async fn accept(&self, limit: usize) -> Accepted {
        loop {
            self.room(limit).await;
            let accepted = match &self.listener {
                Either::Left(tcp) => tcp
                    .accept()
                    .await
                    .map(|(stream, peer)| self.admit(Either::Left(stream), Peer::Ip(peer))),
                Either::Right(unix) => unix.accept().await.map(|(stream, peer)| {
                    self.admit(Either::Right(stream), Peer::unix(peer.as_pathname()))
                }),
            };
            match accepted {
                Ok(accepted) => return accepted,
                Err(error) => tracing::warn!("cannot accept a connection: {error}"),
            }
            tokio::time::sleep(ACCEPT_BACKOFF).await;
        }
    }

    /// As [`accept`](Self::accept), but only a connection that the kernel has already.
    pub async fn accept_waiting(&self, limit: usize) -> Option<Accepted> {
        self.room(limit).await;
        let accepted = SockRef::from(self).accept().and_then(|(socket, peer)| {
            socket.set_nonblocking(true)?;
            let stream = match self.listener {
                Either::Left(_) => Either::Left(TcpStream::from_std(socket.into())?),
                Either::Right(_) => Either::Right(UnixStream::from_std(socket.into())?),
            };
            Ok(self.admit(stream, Peer::of(&peer)))
        });
        if let Some(error) = accepted.as_ref().err().filter(|it| it.kind() != ErrorKind::WouldBlock)
        {
            tracing::warn!("cannot accept a connection: {error}");
        }
        accepted.ok()
    }

    async fn room(&self, limit: usize) {
        self.open.subscribe().wait_for(|open| *open < limit).await.ok();
    }

    fn admit(&self, stream: Plain, peer: Peer) -> Accepted {
        self.open.send_modify(|open| *open += 1);
        Accepted { stream, peer, place: Place(self.open.clone()) }
    }
}

impl Accepted {
    /// The socket, for its options.
    pub fn options(&self) -> SockRef<'_> {
        match &self.stream {
            Either::Left(tcp) => tcp.into(),
            Either::Right(unix) => unix.into(),
        }
    }
}

/// The socket beneath a stream.
pub fn socket_of(stream: &Stream) -> BorrowedFd<'_> {
    either_fd(match stream {
        Either::Left(plain) => plain,
        Either::Right(tls) => tls.get_ref().0,
    })
}

pub(crate) fn either_fd(socket: &Either<impl AsFd, impl AsFd>) -> BorrowedFd<'_> {
    match socket {
        Either::Left(ip) => ip.as_fd(),
        Either::Right(unix) => unix.as_fd(),
    }
}
