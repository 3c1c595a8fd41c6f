//! Where the engine listens, and how to connect to it.

use std::{env, fmt, io, path::PathBuf, str::FromStr, sync::Arc, time::Duration};

use rustls::{ClientConfig, pki_types::ServerName};
use schemars::JsonSchema;
use serde::Deserialize;
use snafu::{OptionExt, Snafu};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpStream, UnixStream},
};
use tokio_rustls::TlsConnector;
use url::{Host, Url};
use vector_gcp_client::tls::{PemSource, load_identity, load_roots, provider};
use vector_gcp_component::BoxError;

use super::socket::Socket;

pub const DEFAULT_ADDRESS: &str = "unix:///var/run/docker.sock";
const KEEPALIVE: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    Unix(PathBuf),
    Tcp { host: Host, port: u16, has_tls: bool },
}

#[derive(Debug, Snafu)]
#[snafu(display(
    "{text:?} is no address of a Docker engine: give a socket's path, or a URL that begins with \
     `unix://`, `tcp://`, `http://` or `https://`"
))]
pub struct AddressError {
    text: String,
}

/// The certificates for an `https://` engine.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Certificates {
    /// The authority that has signed the engine's certificate.
    ca_file: PemSource,
    /// Our certificate.
    crt_file: PemSource,
    /// Its private key.
    key_file: PemSource,
}

pub trait Io: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

pub struct Dialer {
    pub address: Address,
    tls: Option<(TlsConnector, ServerName<'static>)>,
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let path = text.strip_prefix("unix://").or((!text.contains("://")).then_some(text));
        let tcp = || {
            let (scheme, rest) = text.split_once("://")?;
            let (url, has_tls) = match scheme {
                "tcp" | "http" => (format!("http://{rest}"), false),
                "https" => (text.to_owned(), true),
                _ => return None,
            };
            let url = Url::parse(&url).ok()?;
            Some(Self::Tcp {
                host: url.host()?.to_owned(),
                port: url.port_or_known_default()?,
                has_tls,
            })
        };
        let unix = path.filter(|path| !path.is_empty()).map(|path| Self::Unix(path.into()));
        unix.or_else(tcp).context(AddressSnafu { text })
    }
}

impl Address {
    /// For the `Host` header.
    pub fn authority(&self) -> String {
        match self {
            Self::Unix(_) => "localhost".into(),
            Self::Tcp { .. } => self.to_string(),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unix(path) => path.display().fmt(f),
            Self::Tcp { host, port, .. } => write!(f, "{host}:{port}"),
        }
    }
}

impl Certificates {
    /// Those that Docker's own client uses.
    fn usual() -> Result<Self, BoxError> {
        let named = ["DOCKER_CERT_PATH", "DOCKER_CONFIG"].into_iter().find_map(env::var_os);
        let home = || Some(env::home_dir()?.join(".docker"));
        let directory = named.map(PathBuf::from).or_else(home).ok_or("`tls` is not set")?;
        let pem = |name: &str| serde_json::from_value(directory.join(name).to_str().into());
        Ok(Self { ca_file: pem("ca.pem")?, crt_file: pem("cert.pem")?, key_file: pem("key.pem")? })
    }

    fn connector(&self) -> Result<TlsConnector, BoxError> {
        let (chain, key) = load_identity(&self.crt_file, Some(&self.key_file), None)?;
        let config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(load_roots(&self.ca_file)?)
            .with_client_auth_cert(chain, key)?;
        Ok(Arc::new(config).into())
    }
}

impl Dialer {
    /// Reads the certificates, if the address needs any.
    pub fn new(address: Address, certificates: Option<Certificates>) -> Result<Self, BoxError> {
        let tls = match &address {
            Address::Tcp { host, has_tls: true, .. } => {
                let connector = certificates.map_or_else(Certificates::usual, Ok)?.connector()?;
                Some((connector, ServerName::try_from(bare(host))?))
            }
            _ => None,
        };
        Ok(Self { address, tls })
    }

    pub async fn connect(&self) -> io::Result<Box<dyn Io>> {
        let socket: Box<dyn Io> = match &self.address {
            Address::Unix(path) => Box::new(Socket::Watched(UnixStream::connect(path).await?)),
            Address::Tcp { host, port, .. } => {
                let stream = TcpStream::connect((bare(host), *port)).await?;
                // A log can be silent for good, so only the kernel can tell that the engine has gone.
                let keepalive = socket2::TcpKeepalive::new().with_time(KEEPALIVE);
                socket2::SockRef::from(&stream).set_tcp_keepalive(&keepalive)?;
                Box::new(Socket::Watched(stream))
            }
        };
        Ok(match &self.tls {
            Some((connector, name)) => Box::new(connector.connect(name.clone(), socket).await?),
            None => socket,
        })
    }
}

/// Without the brackets of an IPv6 address.
fn bare(host: &Host) -> String {
    match host {
        Host::Ipv6(address) => address.to_string(),
        _ => host.to_string(),
    }
}
