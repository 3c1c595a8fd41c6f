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
    time::{Instant, sleep, timeout},
};
use tracing::info;

use super::explain::explain;
use crate::{Code, Endpoint, Environment, Status};

pub(super) const PROBE_TIMEOUT: Duration = Duration::from_millis(1500);
const MAX_VALUE_BYTES: usize = 16 << 10;
const RETRY_INTERVAL: Duration = Duration::from_millis(500);
/// How long connecting is retried. Most machines have no server, and should hear so at once.
const RETRY_WINDOW: Duration = Duration::from_secs(1);
/// The same where a server is expected. On GKE it takes some seconds to serve a new pod.
const STARTUP_WINDOW: Duration = Duration::from_secs(20);

pub(super) struct MetadataServer {
    endpoint: Endpoint,
    /// From the environment. The server's own `universe/universe-domain` can hang.
    universe: String,
}

enum Answer {
    Value(String),
    NoValue,
    /// Something listens, but fails or hangs.
    Failing,
    Unreachable(String),
}

impl MetadataServer {
    /// The server and its account's address if it tells, or else why there is no server.
    pub async fn probe(
        environment: &Environment,
        universe: &str,
    ) -> Result<(Self, Option<String>), String> {
        let host = environment.text("GCE_METADATA_HOST");
        let url = format!("http://{}", host.as_deref().unwrap_or("metadata.google.internal"));
        let endpoint = url.parse().map_err(|error| format!("GCE_METADATA_HOST: {error}"))?;
        let server = Self { endpoint, universe: universe.to_owned() };
        let is_expected = host.is_some() || environment.text("KUBERNETES_SERVICE_HOST").is_some();
        let window = if is_expected { STARTUP_WINDOW } else { RETRY_WINDOW };
        let (deadline, mut announce) = (Instant::now() + window, is_expected);
        loop {
            match server.ask("instance/service-accounts/default/email").await {
                Answer::Value(email) => return Ok((server, Some(email))),
                Answer::NoValue | Answer::Failing => return Ok((server, None)),
                Answer::Unreachable(cause) if Instant::now() >= deadline => {
                    return Err(format!("cannot connect to {url}: {cause}"));
                }
                Answer::Unreachable(cause) => {
                    if std::mem::take(&mut announce) {
                        info!(%cause, "Waiting up to {window:?} for the metadata server at {url}.");
                    }
                    sleep(RETRY_INTERVAL).await;
                }
            }
        }
    }

    pub fn universe(&self) -> &str {
        &self.universe
    }

    /// Fresh credentials, with nothing cached.
    pub fn credentials(&self) -> Result<AccessTokenCredentials, Status> {
        mds::Builder::default()
            .with_endpoint(self.endpoint.to_string())
            .with_universe_domain(&self.universe)
            .build_access_token_credentials()
            .map_err(|error| Status::new(Code::Unauthenticated, explain(&error)))
    }

    async fn ask(&self, key: &str) -> Answer {
        let address = (self.endpoint.host(), self.endpoint.port());
        match timeout(PROBE_TIMEOUT, TcpStream::connect(address)).await {
            Ok(Ok(stream)) => {
                let answer = timeout(PROBE_TIMEOUT, self.exchange(stream, key)).await;
                answer.ok().flatten().unwrap_or(Answer::Failing)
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
            408 | 429 | 500.. => Some(Answer::Failing),
            _ => Some(Answer::NoValue),
        }
    }
}
