//! The fields that a request adds to its events.

use std::{collections::BTreeMap, net::SocketAddr};

use bytes::Bytes;
use http::{HeaderValue, header::AUTHORIZATION};
use vector_gcp_event::{LogSchema, OptionalPath, SourceFields};
use vector_gcp_net::http::Request;
use vrl::value::Value;

use super::config::{HttpServerConfig, Selector, TYPE_NAME};

pub struct RequestFields {
    pub fields: SourceFields,
    /// How much the sender's own text makes each event grow.
    pub bytes: usize,
    /// The request has one of the headers or parameters that the source takes.
    pub has_content: bool,
}

impl RequestFields {
    pub fn new(
        config: &HttpServerConfig,
        schema: &LogSchema,
        request: &Request,
        peer: SocketAddr,
    ) -> Self {
        let path = request.uri().path();
        let mut all = Self {
            fields: SourceFields::standard(schema, TYPE_NAME),
            bytes: path.len(),
            has_content: false,
        };
        all.fields.add(&config.path_key, path);
        if config.host_key.0.is_some() {
            all.fields.overwrite(&config.host_key, peer.ip().to_canonical().to_string());
        }
        all.add_headers(config, request);
        if !config.query_parameters.is_empty() {
            all.add_query(&config.query_parameters, request.uri().query().unwrap_or_default());
        }
        all
    }

    fn add_headers(&mut self, config: &HttpServerConfig, request: &Request) {
        let headers = request.headers();
        let mut add = |name: &str| {
            let value = headers.get(name).map(HeaderValue::as_bytes);
            self.has_content |= value.is_some();
            self.bytes += name.len() + value.map_or(0, <[u8]>::len);
            self.fields.add(&OptionalPath::field(name), value.map(Bytes::copy_from_slice));
        };
        for selector in &config.headers {
            match selector {
                Selector::Name(name) => add(name),
                Selector::Glob(glob) => headers
                    .keys()
                    .filter(|name| config.auth.is_none() || *name != AUTHORIZATION)
                    .filter(|name| glob.matches(name.as_str()))
                    .for_each(|name| add(name.as_str())),
            }
        }
    }

    fn add_query(&mut self, selectors: &[Selector], query: &str) {
        self.bytes += query.len();
        let sent: BTreeMap<_, _> = url::form_urlencoded::parse(query.as_bytes()).collect();
        let mut set = |name: &str| {
            let value = sent.get(name).map(|value| Value::from(&**value));
            self.has_content |= value.is_some();
            self.fields.overwrite(&OptionalPath::field(name), value);
        };
        for selector in selectors {
            match selector {
                Selector::Name(name) => set(name),
                Selector::Glob(glob) => {
                    sent.keys().filter(|name| glob.matches(name)).for_each(|name| set(name))
                }
            }
        }
    }
}
