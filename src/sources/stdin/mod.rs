//! The `stdin` source.

mod input;

use std::sync::Arc;

use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream};
use input::Input;
use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_codec::decode::{Decoder, DecodingConfig, Framer, FramingConfig};
use vector_gcp_component::{
    BoxError, Claim, ComponentType, Context, Globals, Options, Output, Role, Source, SourceOptions,
    Task,
};
use vector_gcp_config::Diagnostic;
use vector_gcp_event::{OptionalPath, Sender, SourceFields};
use vector_gcp_source::{DecodeStage, Read, Relay};

pub const TYPE: ComponentType = ComponentType {
    name: "stdin",
    summary: "Reads standard input until it ends.",
    example: "",
    schemas: |generator| vec![generator.subschema_for::<StdinConfig>()],
    load,
};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct StdinConfig {
    /// The field for this machine's name; by default `log_schema.host_key`.
    host_key: Option<OptionalPath>,
    framing: FramingConfig,
    decoding: DecodingConfig,
}

#[derive(Clone)]
struct Stdin {
    globals: Arc<Globals>,
    host_key: OptionalPath,
    framer: Framer,
    decoder: Decoder,
}

fn load(options: &mut Options<'_>) -> Result<Role, Diagnostic> {
    SourceOptions::check(options)?;
    options.ignore(
        "max_length",
        "Vector does not enforce it either; set `framing.newline_delimited.max_length`",
    );
    let config: StdinConfig = options.finish()?;
    let schema = &options.globals.log_schema;
    Ok(Role::Source(Box::new(Stdin {
        globals: Arc::clone(options.globals),
        host_key: config.host_key.unwrap_or_else(|| schema.host_key.clone()),
        framer: options.at("framing", config.framing.build())?,
        decoder: Decoder::new(&config.decoding, schema),
    })))
}

impl Source for Stdin {
    fn start(&self, context: Context, output: Output) -> Result<Task, BoxError> {
        let Self { globals, host_key, framer, decoder } = self.clone();
        let relay = Relay::new(&context, output, Sender::Piped);
        let stage = DecodeStage::new(&context, "none", decoder, (framer.limit(), "max_length"));
        let input = stream::once(Input::open(framer, context)).map(|input| {
            stream::try_unfold(input, async |mut input| {
                Ok(input.next().await?.map(|frames| (frames, input)))
            })
        });
        let decoding = stage.clone();
        let chunks = input.flatten().map_ok(move |frames| {
            let mut fields = SourceFields::standard(&globals.log_schema, TYPE.name);
            fields.add(&host_key, globals.invocation.hostname.as_str());
            decoding.chunk(Read { frames, fields, ..Read::default() })
        });
        Ok(relay.run(chunks).map_ok(move |()| stage.finish()).boxed())
    }

    fn is_finite(&self) -> bool {
        true
    }

    fn can_repeat(&self) -> bool {
        false
    }

    fn claim(&self) -> Option<Claim> {
        Some(Claim::Stdin)
    }
}
