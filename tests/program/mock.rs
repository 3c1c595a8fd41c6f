//! An HTTP/1.1 server on loopback that stands in for a gateway, a proxy, an issuer or a handler.

use std::{convert::Infallible, sync::Arc};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{net::TcpListener, sync::watch};

use crate::support::within_patience;

pub type Seen = Request<Bytes>;

pub struct Mock {
    /// `host:port`.
    pub address: String,
    seen: watch::Receiver<Vec<Seen>>,
}

impl Mock {
    /// Answers each request, given its number from 0, with a status and a body.
    pub async fn start(
        answer: impl Fn(&Seen, usize) -> (u16, String) + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let (log, seen) = watch::channel(Vec::new());
        let shared = Arc::new((log, answer));
        let service = service_fn(move |request: Request<Incoming>| {
            let shared = Arc::clone(&shared);
            async move {
                let ((log, answer), (head, body)) = (&*shared, request.into_parts());
                let body = body.collect().await.unwrap_or_default().to_bytes();
                let request = Request::from_parts(head, body);
                let (status, body) = answer(&request, log.borrow().len());
                log.send_modify(|log| log.push(request));
                let response =
                    Response::builder().status(status).header("metadata-flavor", "Google");
                Ok::<_, Infallible>(response.body(Full::<Bytes>::from(body)).unwrap())
            }
        });
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(
                    http1::Builder::new().serve_connection(TokioIo::new(socket), service.clone()),
                );
            }
        });
        Self { address, seen }
    }

    /// Waits for `count` requests, and returns all so far.
    pub async fn seen(&mut self, count: usize) -> Vec<Seen> {
        let enough = self.seen.wait_for(|seen| seen.len() >= count);
        within_patience("requests", enough).await.unwrap().clone()
    }
}
