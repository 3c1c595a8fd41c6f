//! A bare client for both protocols, able to send what a real one would refuse to.

use std::{error::Error, io::Write};

use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use googleapis_tonic_google_pubsub_v1::google::pubsub::v1::{PublishRequest, PubsubMessage};
use http::{HeaderMap, Request};
use http_body_util::{BodyExt, Full};
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::TokioExecutor,
};
use serde_json::Value;
use vector_gcp_emulator::{Code, Emulator};

use crate::TOPIC;

pub const PUBLISH: &str = "google.pubsub.v1.Publisher/Publish";

pub struct Client {
    base: String,
    http1: legacy::Client<HttpConnector, Full<Bytes>>,
    http2: legacy::Client<HttpConnector, Full<Bytes>>,
    pub headers: Vec<(&'static str, &'static str)>,
    pub gzip: bool,
}

#[derive(Debug)]
pub struct Answer {
    pub http: u16,
    /// Headers and trailers together.
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Answer {
    pub fn is(&self, code: Code) -> bool {
        self.headers["grpc-status"] == (code as u8).to_string()
    }

    pub fn decode<M: prost::Message + Default>(&self) -> M {
        M::decode(&self.body[5..]).unwrap()
    }
}

pub type Outcome = Result<Answer, Box<dyn Error>>;

impl Client {
    pub fn new(emulator: &Emulator) -> Self {
        let mut builder = legacy::Client::builder(TokioExecutor::new());
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        Self {
            base: format!("http://{}", emulator.address()),
            http1: builder.build(connector.clone()),
            http2: builder.http2_only(true).build(connector),
            headers: Vec::new(),
            gzip: false,
        }
    }

    pub async fn grpc(
        &self,
        method: &str,
        routing: &str,
        message: &impl prost::Message,
    ) -> Outcome {
        let message = self.pack(message.encode_to_vec());
        let length = (message.len() as u32).to_be_bytes();
        let request = Request::post(format!("{}/{method}", self.base))
            .header("content-type", "application/grpc")
            .header("grpc-encoding", "gzip")
            .header("x-goog-request-params", routing);
        self.send(&self.http2, request, [&[u8::from(self.gzip)][..], &length, &message].concat())
            .await
    }

    /// Publishes one message with data for each ordering key, over gRPC.
    pub async fn publish(&self, keys: &[&str]) -> Outcome {
        self.grpc(PUBLISH, &format!("topic={TOPIC}"), &publish_request(keys)).await
    }

    pub async fn rest(&self, verb: &str, path: &str, body: Value) -> (u16, Value) {
        let request = Request::builder()
            .method(verb)
            .uri(format!("{}/{path}", self.base))
            .header("content-encoding", if self.gzip { "gzip" } else { "identity" });
        let answer =
            self.send(&self.http1, request, self.pack(body.to_string().into())).await.unwrap();
        (answer.http, serde_json::from_slice(&answer.body).unwrap())
    }

    fn pack(&self, body: Vec<u8>) -> Vec<u8> {
        if !self.gzip {
            return body;
        }
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(&body).unwrap();
        encoder.finish().unwrap()
    }

    async fn send(
        &self,
        client: &legacy::Client<HttpConnector, Full<Bytes>>,
        request: http::request::Builder,
        body: Vec<u8>,
    ) -> Outcome {
        let request = self
            .headers
            .iter()
            .fold(request, |request, (name, value)| request.header(*name, *value));
        let (mut head, body) = client.request(request.body(body.into())?).await?.into_parts();
        let body = body.collect().await?;
        head.headers.extend(body.trailers().cloned().unwrap_or_default());
        Ok(Answer { http: head.status.as_u16(), headers: head.headers, body: body.to_bytes() })
    }
}

pub fn publish_request(keys: &[&str]) -> PublishRequest {
    let message = |key: &&str| PubsubMessage {
        data: "hello".into(),
        ordering_key: (*key).to_owned(),
        ..Default::default()
    };
    PublishRequest { topic: TOPIC.to_owned(), messages: keys.iter().map(message).collect() }
}

pub async fn start(builder: vector_gcp_emulator::Builder) -> (Emulator, Client) {
    let emulator = builder.start().await.unwrap();
    let client = Client::new(&emulator);
    (emulator, client)
}

pub fn statuses(emulator: &Emulator) -> Vec<Code> {
    emulator.calls().iter().filter_map(|call| call.status).collect()
}
