//! The `syslog` source.

use std::{num::NonZeroUsize, sync::Arc};

use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_codec::decode::{Decoder, DecodingCodec, FrameLimit, Framer};
use vector_gcp_component::{ComponentType, Options, Role, SourceOptions};
use vector_gcp_config::Diagnostic;
use vector_gcp_event::OptionalPath;

use super::{
    config::{self, Listener, Mode},
    source::Socket,
};

pub const TYPE: ComponentType = ComponentType {
    name: "syslog",
    summary: "Receives RFC 3164 and RFC 5424 messages by TCP, TLS, UDP or a Unix socket.",
    example: "mode = \"tcp\"\naddress = \"127.0.0.1:5140\"",
    schemas: |generator| {
        [config::schemas(generator), vec![generator.subschema_for::<SyslogConfig>()]].concat()
    },
    load,
};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct SyslogConfig {
    /// The field for the message's host name, or else the sender's address; by default
    /// `log_schema.host_key`.
    host_key: Option<OptionalPath>,
    /// Longer messages are skipped and counted. By default 100 MiB, and 1 MiB for a datagram.
    max_length: Option<NonZeroUsize>,
}

fn load(options: &mut Options<'_>) -> Result<Role, Diagnostic> {
    SourceOptions::check(options)?;
    let (mode, globals) = (Mode::load(options)?, Arc::clone(options.globals));
    let SyslogConfig { host_key, max_length } = options.extract()?;
    let limit = FrameLimit::from(max_length);
    let framer = if mode.is_stream() { Framer::syslog(limit) } else { Framer::new(b"", limit) };
    let host_key = host_key.unwrap_or_else(|| globals.log_schema.host_key.clone());
    let decoder = Decoder::new(&DecodingCodec::Syslog.into(), &globals.log_schema);
    let source_ip = OptionalPath::field("source_ip");
    Ok(Role::Source(Box::new(Socket {
        listener: Listener::load(options, mode, framer, max_length)?,
        decoder: decoder.with_host_key(host_key.clone()),
        name_sender: Arc::new(move |peer, fields| {
            fields.overwrite(&source_ip, peer.host());
            fields.add(&host_key, peer.host());
        }),
        source_type: TYPE.name,
        globals,
        mode,
        limit,
    })))
}
