//! The `http_server` source.

mod config;
mod fields;
mod pieces;

use std::{net::SocketAddr, sync::Arc};

use config::HttpServerConfig;
use fields::RequestFields;
use http::{HeaderMap, Method, StatusCode, header::CONTENT_ENCODING};
use hyper::body::Body;
use pieces::Pieces;
use vector_gcp_codec::decode::{Decoder, DecodingCodec, Framer, Frames};
use vector_gcp_config::Diagnostic;
use vector_gcp_event::SourceFields;

use super::pieces::Cutter;
use crate::{
    component::{BoxError, Claim, ComponentType, Role, Source, SourceContext, Task},
    config::{Globals, Options, SourceOptions},
    server::{
        BasicAuth, Encoding, Handler, Intake, ListenerConfig, Refusal, Reply, Request, reply,
    },
    topology::Parcel,
};

pub const TYPE: ComponentType = ComponentType {
    name: "http_server",
    summary: "Takes events over HTTP, and answers when they have been delivered.",
    example: "address = \"127.0.0.1:8080\"",
    schemas: |generator| {
        vec![generator.subschema_for::<HttpServerConfig>(), ListenerConfig::schema(generator)]
    },
    load,
};

/// How many times over a body may be compressed.
const MAX_ENCODINGS: usize = 3;

#[derive(Clone)]
struct HttpServer {
    config: Arc<HttpServerConfig>,
    globals: Arc<Globals>,
    listener: ListenerConfig,
    success: StatusCode,
    framer: Framer,
    decoder: Decoder,
}

struct Endpoint {
    source: HttpServer,
    intake: Intake,
}

fn load(options: &mut Options<'_>) -> Result<Role, Diagnostic> {
    SourceOptions::check(options)?;
    BasicAuth::check_options(options)?;
    let (listener, config) = ListenerConfig::load(options, |own: &HttpServerConfig| own.address)?;
    if !(0.0..=1.0).contains(&config.keepalive.max_connection_age_jitter_factor) {
        let path = "keepalive.max_connection_age_jitter_factor";
        return Err(options.error(path, "expected a number from 0 to 1"));
    }
    let success = StatusCode::from_u16(config.response_code)
        .ok()
        .filter(|status| !status.is_informational())
        .ok_or_else(|| options.error("response_code", "expected an HTTP status such as 200"))?;
    let (framer, decoder) = config.codecs(options)?;
    let (config, globals) = (Arc::new(config), Arc::clone(options.globals));
    Ok(Role::Source(Box::new(HttpServer { config, globals, listener, success, framer, decoder })))
}

impl Source for HttpServer {
    fn start(&self, context: SourceContext) -> Result<Task, BoxError> {
        let keepalive = &self.config.keepalive;
        let listener = self.listener.bind()?.with_max_age(
            keepalive.max_connection_age_secs,
            keepalive.max_connection_age_jitter_factor,
        );
        let endpoint = |intake| Endpoint { source: self.clone(), intake };
        Ok(Intake::run(listener, context, &self.globals, self.listener.scheme(), endpoint))
    }

    fn claim(&self) -> Option<Claim> {
        self.listener.claim()
    }
}

impl Handler for Endpoint {
    async fn handle(&self, request: &mut Request, peer: SocketAddr) -> Result<Reply, Refusal> {
        if let Err(refusal) = self.source.route(request) {
            let is_ping = request.method() == Method::GET && request.uri().path() == "/ping";
            return is_ping.then(|| reply(StatusCode::OK, "text/plain", "pong")).ok_or(refusal);
        }
        let HttpServer { config, globals, success, framer, decoder, .. } = &self.source;
        config.auth.iter().try_for_each(|auth| auth.check(request.headers()))?;
        let encodings = encodings(request.headers())?;

        let mut admitted = self.intake.admit(request).await?;
        let length = request.body().size_hint().exact();
        let length = length.map(|length| length.try_into().unwrap_or(usize::MAX));
        let mut body = admitted.read(request.body_mut(), |_| length).await?;
        for encoding in encodings.into_iter().rev() {
            body = admitted.expand(body, encoding).await?;
        }

        let RequestFields { fields, bytes: added_bytes } =
            RequestFields::new(config, &globals.log_schema, request, peer);
        let cutter = Cutter { is_json: decoder.codec() == DecodingCodec::Json, added_bytes };
        let bytes = body.len();
        let Pieces { pieces, skipped } = Pieces::cut(&cutter, framer.clone(), body)?;
        self.report_skipped(skipped);
        admitted.deliver(bytes, pieces, move |piece| decode(decoder, piece, &fields)).await?;
        Ok(reply(*success, "text/plain", ""))
    }

    fn refuse(&self, refusal: &Refusal) -> Reply {
        self.intake.count(refusal);
        refusal.to_reply()
    }
}

impl Endpoint {
    fn report_skipped(&self, lines: Vec<u64>) {
        if let Some(first) = lines.first() {
            let (count, limit) = (lines.len(), self.source.framer.limit().bytes());
            tracing::warn!(
                "skipped {count} of a request's lines, from line {first}, as longer than the `max_length` of {limit} bytes"
            );
            self.intake.meter.discard(count, true);
        }
    }
}

impl HttpServer {
    fn route(&self, request: &Request) -> Result<(), Refusal> {
        fn segments(path: &str) -> impl Iterator<Item = &str> {
            path.split('/').filter(|segment| !segment.is_empty())
        }
        let mut sent = segments(request.uri().path());
        let is_within = segments(&self.config.path).all(|segment| sent.next() == Some(segment));
        if !is_within || (self.config.strict_path && sent.next().is_some()) {
            return Err(Refusal::NotFound);
        }
        let allowed = Method::from(self.config.method);
        if request.method() == allowed { Ok(()) } else { Err(Refusal::WrongMethod { allowed }) }
    }
}

/// In the order in which the sender applied them.
fn encodings(headers: &HeaderMap) -> Result<Vec<Encoding>, Refusal> {
    let lists = headers.get_all(CONTENT_ENCODING).into_iter();
    let names = lists.flat_map(|list| list.as_bytes().split(|byte| *byte == b','));
    let encodings: Vec<_> = names.map(Encoding::parse).collect::<Result<_, _>>()?;
    if encodings.len() > MAX_ENCODINGS { Err(Refusal::UnknownEncoding) } else { Ok(encodings) }
}

fn decode(decoder: &Decoder, piece: &Frames, fields: &SourceFields) -> Result<Parcel, Refusal> {
    let decoded = decoder.decode(piece, fields);
    match decoded.errors.first() {
        Some((line, error)) => {
            Err(Refusal::Malformed { place: format!("line {line}"), problem: error.to_string() })
        }
        None => Ok(Parcel {
            events: decoded.events,
            first_line: Some(piece.first_line()),
            origin: None,
        }),
    }
}
