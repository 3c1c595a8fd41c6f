//! The `socket` source.

use std::{num::NonZeroUsize, sync::Arc};

use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_codec::decode::{Decoder, DecodingConfig, FrameLimit, Framer, FramingConfig};
use vector_gcp_component::{ComponentType, Options, Role, SourceOptions};
use vector_gcp_config::Diagnostic;
use vector_gcp_event::OptionalPath;

use super::{
    config::{self, Listener, Mode},
    source::Socket,
};

pub const TYPE: ComponentType = ComponentType {
    name: "socket",
    summary: "Reads frames from TCP, TLS, UDP or a Unix socket.",
    example: "mode = \"tcp\"\naddress = \"127.0.0.1:9000\"",
    schemas: |generator| {
        [config::schemas(generator), vec![generator.subschema_for::<SocketConfig>()]].concat()
    },
    load,
};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct SocketConfig {
    /// The field for the sender's address; by default `log_schema.host_key`.
    host_key: Option<OptionalPath>,
    /// The field for the sender's port; `""` adds none.
    #[schemars(extend("default" = "port"))]
    port_key: Option<OptionalPath>,
    /// Longer datagrams are skipped and counted. By default 1 MiB.
    max_length: Option<NonZeroUsize>,
    /// Unset, a stream is cut into lines, and a datagram is one frame.
    framing: Option<FramingConfig>,
    decoding: DecodingConfig,
}

fn load(options: &mut Options<'_>) -> Result<Role, Diagnostic> {
    SourceOptions::check(options)?;
    let mode = Mode::load(options)?;
    if mode.is_stream() {
        let why =
            "it limits only datagrams, as in Vector; set `framing.newline_delimited.max_length`";
        options.ignore("max_length", why);
    }
    for path in ["multicast_groups", "multicast_interface"] {
        options
            .refuse(path, "send to this host's own address, or receive with a Vector in front")?;
    }
    let config: SocketConfig = options.extract()?;
    let framer = match config.framing {
        None if !mode.is_stream() => Framer::new(b"", FrameLimit::Default),
        framing => options.at("framing", framing.unwrap_or_default().build())?,
    };
    let (globals, limit) = (Arc::clone(options.globals), framer.limit());
    let host_key = config.host_key.unwrap_or_else(|| globals.log_schema.host_key.clone());
    let port_key = config.port_key.unwrap_or_else(|| OptionalPath::field("port"));
    Ok(Role::Source(Box::new(Socket {
        listener: Listener::load(options, mode, framer, config.max_length)?,
        decoder: Decoder::new(&config.decoding, &globals.log_schema),
        name_sender: Arc::new(move |peer, fields| {
            fields.add(&host_key, peer.host());
            peer.address().into_iter().for_each(|it| fields.add(&port_key, i64::from(it.port())));
        }),
        source_type: TYPE.name,
        globals,
        mode,
        limit,
    })))
}
