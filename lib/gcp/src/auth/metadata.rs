//! Questions to the metadata server other than for tokens, which the auth library asks.

use std::time::Duration;

use bytes::Bytes;
use google_cloud_auth::credentials::{AccessTokenCredentials, mds};
use http::{Request, header};
use http_body_util::{BodyExt, Empty, Limited};
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::{
    net::TcpStream,
    time::{sleep, timeout},
};

use super::explain::explain;
use crate::{
    Code, Endpoint, Environment, Status,
    endpoint::{GOOGLE_DOMAIN, is_host_name},
};

pub(super) const PROBE_TIMEOUT: Duration = Duration::from_millis(1500);
const MAX_VALUE_BYTES: usize = 16 << 10;
/// On Kubernetes the server may refuse connections in a pod's first moments.
const RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(250), Duration::from_millis(750)];

pub(super) struct MetadataServer {
    endpoint: Endpoint,
    /// `None` if the server was in no state to say.
    universe: Option<String>,
}

enum Answer {
    Value(String),
    NoValue,
    /// Something listens, but fails or hangs.
    Unwell,
    Unreachable(String),
}

impl MetadataServer {
    /// The server and its account's address if it tells, or else why there is no server.
    pub async fn probe(environment: &Environment) -> Result<(Self, Option<String>), String> {
        let host = environment.text("GCE_METADATA_HOST");
        let url = format!("http://{}", host.as_deref().unwrap_or("metadata.google.internal"));
        let endpoint = url.parse().map_err(|error| format!("GCE_METADATA_HOST: {error}"))?;
        let mut server = Self { endpoint, universe: None };
        let mut delays = RETRY_DELAYS.into_iter();
        let email = loop {
            match server.ask("instance/service-accounts/default/email").await {
                Answer::Value(email) => break Some(email),
                Answer::NoValue | Answer::Unwell => break None,
                Answer::Unreachable(cause) => match delays.next() {
                    Some(delay) => sleep(delay).await,
                    None => return Err(format!("cannot connect to {url}: {cause}")),
                },
            }
        };
        server.universe = server.ask_universe().await;
        Ok((server, email))
    }

    pub fn universe(&self) -> &str {
        self.universe.as_deref().unwrap_or(GOOGLE_DOMAIN)
    }

    /// Gives no credentials until the universe that was assumed is confirmed.
    pub async fn credentials(&self) -> Result<AccessTokenCredentials, Status> {
        if self.universe.is_none() {
            let unwell = || Status::new(Code::Unavailable, "the server is not answering");
            let universe = self.ask_universe().await.ok_or_else(unwell)?;
            if universe != GOOGLE_DOMAIN {
                let advice = format!("it turns out to be in the universe {universe}: restart");
                return Err(Status::new(Code::Unauthenticated, advice));
            }
        }
        let builder = mds::Builder::default().with_endpoint(self.endpoint.to_string());
        let built = builder.build_access_token_credentials();
        built.map_err(|error| Status::new(Code::Unauthenticated, explain(&error)))
    }

    async fn ask_universe(&self) -> Option<String> {
        match self.ask("universe/universe-domain").await {
            Answer::Value(domain) if is_host_name(&domain) => Some(domain),
            Answer::Value(_) | Answer::NoValue => Some(GOOGLE_DOMAIN.to_owned()),
            Answer::Unwell | Answer::Unreachable(_) => None,
        }
    }

    async fn ask(&self, key: &str) -> Answer {
        let address = (self.endpoint.host(), self.endpoint.port());
        match timeout(PROBE_TIMEOUT, TcpStream::connect(address)).await {
            Ok(Ok(stream)) => {
                let answer = timeout(PROBE_TIMEOUT, self.exchange(stream, key)).await;
                answer.ok().flatten().unwrap_or(Answer::Unwell)
            }
            Ok(Err(error)) => Answer::Unreachable(error.to_string()),
            Err(_) => Answer::Unreachable(format!("no answer within {PROBE_TIMEOUT:?}")),
        }
    }

    async fn exchange(&self, stream: TcpStream, key: &str) -> Option<Answer> {
        let request = Request::get(format!("/computeMetadata/v1/{key}"))
            .header(header::HOST, self.endpoint.authority().as_str())
            .header("metadata-flavor", "Google")
            .body(Empty::<Bytes>::new());
        let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await.ok()?;
        tokio::spawn(connection);
        let (head, body) = sender.send_request(request.ok()?).await.ok()?.into_parts();
        let is_google = head.headers.get("metadata-flavor").is_some_and(|name| name == "Google");
        match head.status.as_u16() {
            200 if is_google => {
                let body = Limited::new(body, MAX_VALUE_BYTES).collect().await.ok()?.to_bytes();
                Some(Answer::Value(String::from_utf8_lossy(&body).trim().to_owned()))
            }
            408 | 429 | 500.. => Some(Answer::Unwell),
            _ => Some(Answer::NoValue),
        }
    }
}
