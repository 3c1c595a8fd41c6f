//! The options of the `http_server` source.

use std::net::SocketAddr;

use http::Method;
use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_codec::decode::{
    Decoder, DecodingCodec, DecodingConfig, FrameLimit, Framer, FramingConfig,
};
use vector_gcp_component::Options;
use vector_gcp_config::Diagnostic;
use vector_gcp_event::OptionalPath;
use vector_gcp_net::http::BasicAuth;
use vector_gcp_source::BodyDecoder;

pub const TYPE_NAME: &str = "http_server";

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HttpServerConfig {
    /// The IP address and port to listen on.
    pub address: SocketAddr,
    /// The method that requests must use.
    #[serde(default)]
    #[schemars(extend("default" = "POST"))]
    pub method: HttpMethod,
    /// The path that requests must have.
    #[serde(default = "root")]
    pub path: String,
    /// Turn this off to accept every path below `path` too.
    #[serde(default = "yes")]
    pub strict_path: bool,
    /// The field for the request's path; `""` adds none.
    #[serde(default = "path_key")]
    #[schemars(extend("default" = "path"))]
    pub path_key: OptionalPath,
    /// The field for the sender's IP address; by default there is none.
    #[serde(default)]
    pub host_key: OptionalPath,
    /// Headers to add to events that lack such a field. A name with `*` is a glob over lower-case
    /// names, which never matches `authorization` while `auth` is set.
    #[serde(default)]
    pub headers: Vec<Selector>,
    /// Query parameters to set on events, over any such field. A name with `*` is a glob.
    #[serde(default)]
    pub query_parameters: Vec<Selector>,
    /// The status of the reply when every event has been delivered.
    #[serde(default = "ok")]
    pub response_code: u16,
    pub auth: Option<BasicAuth>,
    #[serde(default)]
    pub keepalive: Keepalive,
    framing: Option<FramingConfig>,
    decoding: Option<DecodingConfig>,
    /// The older way to choose `framing` and `decoding` together.
    encoding: Option<OldEncoding>,
}

/// Picks headers or query parameters.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", inline)]
pub enum Selector {
    /// The field is null if the request has nothing by this name.
    Name(String),
    Glob(glob::Pattern),
}

impl TryFrom<String> for Selector {
    type Error = glob::PatternError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.contains('*') { text.parse().map(Self::Glob) } else { Ok(Self::Name(text)) }
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum HttpMethod {
    Head,
    Get,
    #[default]
    Post,
    Put,
    Patch,
    Delete,
    Options,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Keepalive {
    /// A connection is closed after its first request past this age.
    pub max_connection_age_secs: Option<u64>,
    /// The share, from 0 to 1, by which that age varies between connections.
    pub max_connection_age_jitter_factor: f64,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum OldEncoding {
    Text,
    Ndjson,
    Json,
    Binary,
}

fn root() -> String {
    "/".into()
}

fn yes() -> bool {
    true
}

fn path_key() -> OptionalPath {
    OptionalPath::field("path")
}

fn ok() -> u16 {
    200
}

impl Default for Keepalive {
    fn default() -> Self {
        Self { max_connection_age_secs: Some(300), max_connection_age_jitter_factor: 0.1 }
    }
}

impl From<HttpMethod> for Method {
    fn from(method: HttpMethod) -> Self {
        match method {
            HttpMethod::Head => Self::HEAD,
            HttpMethod::Get => Self::GET,
            HttpMethod::Post => Self::POST,
            HttpMethod::Put => Self::PUT,
            HttpMethod::Patch => Self::PATCH,
            HttpMethod::Delete => Self::DELETE,
            HttpMethod::Options => Self::OPTIONS,
        }
    }
}

impl HttpServerConfig {
    pub fn decoder(&self, options: &Options<'_>) -> Result<BodyDecoder, Diagnostic> {
        let (framer, decoding) = match (self.encoding, self.framing.clone(), self.decoding.clone())
        {
            (None, framing, decoding) => (
                options.at("framing", framing.unwrap_or_default().build())?,
                decoding.unwrap_or_default(),
            ),
            (Some(encoding), None, None) => {
                let (delimiter, codec) = match encoding {
                    OldEncoding::Text => ("\n", DecodingCodec::Bytes),
                    OldEncoding::Ndjson => ("\n", DecodingCodec::Json),
                    OldEncoding::Json => ("", DecodingCodec::Json),
                    OldEncoding::Binary => ("", DecodingCodec::Bytes),
                };
                (Framer::new(delimiter.as_bytes(), FrameLimit::Default), codec.into())
            }
            _ => {
                let message = "`encoding` cannot stand beside `framing` or `decoding`: remove it";
                return Err(options.error("encoding", message));
            }
        };
        Ok(BodyDecoder { framer, decoder: Decoder::new(&decoding, &options.globals.log_schema) })
    }
}
