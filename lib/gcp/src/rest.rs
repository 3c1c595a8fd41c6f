//! JSON calls over HTTP/1.1.

use std::{
    fmt,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use futures::future::BoxFuture;
use http::{HeaderValue, Method, Request, Uri, header};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper_util::{
    client::legacy::Client,
    rt::{TokioExecutor, TokioIo},
};

use crate::{
    Compression, Connection, Endpoint, MAX_REPLY_BYTES, Status,
    compression::gzip,
    net::{Connector, Protocol, Stream},
    status::root_cause,
};

/// Makes REST calls, each on a connection of its own that later calls reuse. Clones share them.
#[derive(Clone)]
pub struct RestClient {
    connection: Connection,
    client: Client<Dialer, Full<Bytes>>,
    timeout: Duration,
    compression: Compression,
}

impl RestClient {
    /// A client whose calls each get `timeout`, not counting the wait for a token.
    pub fn new(connection: Connection, timeout: Duration, compression: Compression) -> Self {
        let dialer = Dialer(connection.connector.clone());
        let client = Client::builder(TokioExecutor::new()).build(dialer);
        Self { connection, client, timeout, compression }
    }

    /// Where calls go.
    pub fn endpoint(&self) -> &Endpoint {
        self.connection.endpoint()
    }

    /// Sends `json`, which may be empty, and returns the body of a 2xx reply.
    ///
    /// `path` starts with a slash and is already percent-encoded.
    pub async fn call(&self, method: Method, path: &str, json: Bytes) -> Result<Bytes, Status> {
        let Connection { connector, credentials } = &self.connection;
        let grant = credentials.grant().await?;
        let mut headers = grant.headers(4);
        if let Some(authorization) = connector.forwarding_authorization() {
            headers.insert(header::PROXY_AUTHORIZATION, authorization.clone());
        }
        if !json.is_empty() {
            headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        let body = if self.compression == Compression::Gzip && !json.is_empty() {
            headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
            gzip(&[json])?
        } else {
            json
        };

        let mut request = Request::new(Full::new(body));
        *request.method_mut() = method;
        *request.uri_mut() = connector.endpoint().uri(path)?;
        *request.headers_mut() = headers;
        tokio::time::timeout(self.timeout, self.exchange(request))
            .await
            .unwrap_or_else(|_| Err(Status::timed_out(connector.endpoint(), self.timeout)))
            .map_err(|status| credentials.failed(&grant, status))
    }

    async fn exchange(&self, request: Request<Full<Bytes>>) -> Result<Bytes, Status> {
        let endpoint = self.endpoint();
        let response = self.client.request(request).await.map_err(|error| {
            let from_dialer = root_cause(&error).downcast_ref::<Status>().cloned();
            from_dialer.unwrap_or_else(|| Status::disconnected(endpoint, &error))
        })?;
        let status = response.status();
        match Limited::new(response.into_body(), MAX_REPLY_BYTES).collect().await {
            Ok(body) if status.is_success() => Ok(body.to_bytes()),
            Ok(body) => Err(Status::from_http(endpoint, status, &body.to_bytes())),
            Err(error) if error.is::<LengthLimitError>() => Err(Status::oversized_reply()),
            // A server that refuses a large request may hang up in the middle of saying so.
            Err(_) if status == 413 => Err(Status::from_http(endpoint, status, &[])),
            Err(error) => Err(Status::disconnected(endpoint, &*error)),
        }
    }
}

impl fmt::Debug for RestClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RestClient").field(&self.connection).finish()
    }
}

/// The connector in the shape that hyper's pool asks for.
#[derive(Clone)]
struct Dialer(Arc<Connector>);

impl tower::Service<Uri> for Dialer {
    type Response = TokioIo<Stream>;
    type Error = Status;
    type Future = BoxFuture<'static, Result<Self::Response, Status>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Status>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        let connector = self.0.clone();
        Box::pin(async move { connector.connect(Protocol::Http1).await.map(TokioIo::new) })
    }
}
