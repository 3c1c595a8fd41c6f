//! The two ends of a socket.

use std::{
    fmt,
    net::{IpAddr, SocketAddr},
    path::{Path, PathBuf},
};

use socket2::SockAddr;

/// Where a component listens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// A TCP or UDP port.
    Ip(SocketAddr),
    /// A Unix socket.
    Unix(PathBuf),
}

/// Who has connected, or sent a datagram.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Peer {
    /// Its address and port.
    Ip(SocketAddr),
    /// Its own socket's path, which few senders have.
    Unix(Option<PathBuf>),
}

impl Address {
    /// Whether a connection could be meant for either.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        let (Self::Ip(one), Self::Ip(other)) = (self, other) else { return self == other };
        let ips = [one, other].map(|address| address.ip().to_canonical());
        one.port() == other.port() && (ips[0] == ips[1] || ips.iter().any(IpAddr::is_unspecified))
    }
}

impl Peer {
    pub(crate) fn of(address: &SockAddr) -> Self {
        address.as_socket().map_or_else(|| Self::unix(address.as_pathname()), Self::Ip)
    }

    pub(crate) fn unix(path: Option<&Path>) -> Self {
        Self::Unix(path.map(Into::into))
    }

    /// Its address and port, unless it is on a Unix socket.
    pub fn address(&self) -> Option<SocketAddr> {
        match self {
            Self::Ip(address) => Some(*address),
            Self::Unix(_) => None,
        }
    }

    /// Its address, which is IPv4 if it has come to an IPv6 socket that way.
    pub fn ip(&self) -> Option<IpAddr> {
        self.address().map(|address| address.ip().to_canonical())
    }

    /// Its name without a port, as Vector gives it.
    pub fn host(&self) -> String {
        self.address().map_or_else(|| self.to_string(), |address| address.ip().to_string())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ip(address) => address.fmt(f),
            Self::Unix(path) => path.display().fmt(f),
        }
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ip(address) => address.fmt(f),
            Self::Unix(Some(path)) => path.display().fmt(f),
            Self::Unix(None) => f.write_str("(unnamed)"),
        }
    }
}
