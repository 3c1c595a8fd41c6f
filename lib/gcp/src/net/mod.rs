//! Byte streams to an endpoint: TCP, then any proxy, then TLS.

mod handshake;
mod proxy;
mod proxy_url;
mod stream;

use std::{error::Error, future::ready, time::Duration};

use http::HeaderValue;
use hyper_util::{
    client::legacy::connect::{HttpConnector, proxy::Tunnel},
    rt::TokioIo,
};
use tower::{Service, service_fn};

pub(crate) use proxy::token_route;
pub use proxy::{ProxyError, ProxyOptions};
pub use proxy_url::ProxyUrl;
pub(crate) use stream::{Io, Protocol, Stream};

use crate::{Code, Endpoint, Status, TlsError, TlsOptions, status::root_cause};
use handshake::Handshaker;

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

type BoxError = Box<dyn Error + Send + Sync>;

pub(crate) struct Connector {
    endpoint: Endpoint,
    tls: Option<Handshaker>,
    proxy: Option<ProxyUrl>,
    proxy_tls: Option<Handshaker>,
}

impl Connector {
    pub fn new(
        endpoint: Endpoint,
        proxy: Option<ProxyUrl>,
        options: &TlsOptions,
    ) -> Result<Self, TlsError> {
        // The name, identity and exemptions in `options` are meant for the endpoint alone.
        let for_proxy = TlsOptions { ca_file: options.ca_file.clone(), ..TlsOptions::default() };
        let proxy_address = proxy.as_ref().map(ProxyUrl::address);
        let handshaker = |peer: Option<&Endpoint>, options| {
            let peer = peer.filter(|peer| peer.is_tls());
            peer.map(|peer| Handshaker::new(peer.host(), options)).transpose()
        };
        Ok(Self {
            tls: handshaker(Some(&endpoint), options)?,
            proxy_tls: handshaker(proxy_address, &for_proxy)?,
            endpoint,
            proxy,
        })
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// The header for HTTP/1.1 requests that a proxy forwards rather than tunnels.
    pub fn forwarding_authorization(&self) -> Option<&HeaderValue> {
        self.forwarder(Protocol::Http1)?.authorization()
    }

    pub async fn connect(&self, protocol: Protocol) -> Result<Stream, Status> {
        let cause = match tokio::time::timeout(CONNECT_TIMEOUT, self.establish(protocol)).await {
            Ok(Ok(io)) => return Ok(Stream::new(io, self.forwarder(protocol).is_some())),
            Ok(Err(error)) => root_cause(&*error).to_string(),
            Err(_) => format!("no answer within {CONNECT_TIMEOUT:?}"),
        };
        let via = self.proxy.as_ref().map(|proxy| format!(" through the proxy {proxy}"));
        let (endpoint, via) = (&self.endpoint, via.unwrap_or_default());
        Err(Status::new(Code::Unavailable, format!("cannot connect to {endpoint}{via}: {cause}")))
    }

    /// Many proxies tunnel only to port 443, so plain HTTP/1.1 is handed to them to forward.
    fn forwarder(&self, protocol: Protocol) -> Option<&ProxyUrl> {
        self.proxy.as_ref().filter(|_| protocol == Protocol::Http1 && self.tls.is_none())
    }

    async fn establish(&self, protocol: Protocol) -> Result<Box<dyn Io>, BoxError> {
        // Hyper's connector races IPv6 against IPv4, which `TcpStream::connect` does not.
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let first_hop = self.proxy.as_ref().map_or(&self.endpoint, ProxyUrl::address);
        let socket = tcp.call(first_hop.uri("/")?).await?.into_inner();
        // A connection is closed only when no call on it is awaited. What it has not sent by then
        // can be megabytes of a request that timed out, which would crowd out its own retry.
        socket.set_zero_linger()?;
        let mut io: Box<dyn Io> = Box::new(socket);

        if let Some(tls) = &self.proxy_tls {
            io = tls.secure(io, Protocol::Http1).await?;
        }
        if let (Some(proxy), None) = (&self.proxy, self.forwarder(protocol)) {
            io = self.tunnel(io, proxy).await?;
        }
        if let Some(tls) = &self.tls {
            io = tls.secure(io, protocol).await?;
        }
        Ok(io)
    }

    /// Asks the proxy at the other end of `io` to relay it to the endpoint.
    async fn tunnel(&self, io: Box<dyn Io>, proxy: &ProxyUrl) -> Result<Box<dyn Io>, BoxError> {
        // `Tunnel` discards what it reads past the proxy's reply, and an HTTP/2 server speaks first.
        let mut io = Some(TokioIo::new(Stream::bytewise(io)));
        let connected = service_fn(|_| ready(io.take().ok_or("the proxy was dialled twice")));
        let mut tunnel = Tunnel::new(proxy.address().uri("/")?, connected);
        if let Some(login) = proxy.authorization() {
            tunnel = tunnel.with_auth(login.clone());
        }
        Ok(tunnel.call(self.endpoint.uri("/")?).await?.into_inner().into_inner())
    }
}
