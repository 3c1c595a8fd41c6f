//! The `stdin` source.

mod input;

use std::{collections::VecDeque, convert::Infallible, sync::Arc};

use futures::FutureExt;
use input::Input;
use metrics::Counter;
use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_codec::decode::{
    Decoded, Decoder, DecodingCodec, DecodingConfig, Framer, Frames, FramingConfig,
};
use vector_gcp_config::Diagnostic;
use vector_gcp_event::{OptionalPath, SourceFields};

use super::{bad_lines, pieces::Cutter};
use crate::{
    component::{BoxError, Claim, ComponentType, Role, Source, SourceContext, Task},
    config::{Globals, Options, SourceOptions},
    telemetry::Meter,
    topology::{Line, Parcel, relay},
};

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
    fn start(
        &self,
        SourceContext { output, shutdown, meter }: SourceContext,
    ) -> Result<Task, BoxError> {
        let source = self.clone();
        Ok(async move {
            let mut reader = Reader {
                input: Input::open(source.framer.clone(), shutdown.clone()).await,
                source,
                pieces: VecDeque::new(),
                received_bytes: meter.received_bytes("none"),
                meter,
            };
            let parcels = futures::stream::try_unfold(&mut reader, async |reader| {
                Ok(reader.next().await?.map(|parcel| (parcel, reader)))
            });
            relay(parcels, output, &shutdown).await?;
            reader.input.close();
            bad_lines::finish(&reader.meter, &shutdown)
        }
        .boxed())
    }

    fn claim(&self) -> Option<Claim> {
        Some(Claim::Stdin)
    }
}

struct Reader {
    source: Stdin,
    input: Input,
    /// Each is decoded only once the one before it has been sent.
    pieces: VecDeque<Frames>,
    meter: Meter,
    received_bytes: Counter,
}

impl Reader {
    async fn next(&mut self) -> Result<Option<Parcel>, BoxError> {
        loop {
            if let Some(piece) = self.pieces.pop_front() {
                let Decoded { events, .. } = self.decode(&piece);
                return Ok(Some(Parcel {
                    events,
                    first_line: Some(piece.first_line()),
                    origin: None,
                }));
            }
            let Some(frames) = self.input.next().await? else { return Ok(None) };
            self.divide(&frames);
        }
    }

    fn divide(&mut self, frames: &Frames) {
        self.received_bytes.increment(frames.bytes.len() as u64);
        let Stdin { framer, decoder, .. } = &self.source;
        bad_lines::oversized(&frames.oversized, None, framer.limit(), "max_length", &self.meter);
        let cutter = Cutter { is_json: decoder.codec() == DecodingCodec::Json, added_bytes: 0 };
        let Ok(pieces) = cutter.divide(frames, |_| Ok::<_, Infallible>(()));
        // A bad line gives no event at all, so one that is in several pieces is tried first.
        let is_sound = |piece| self.decode(piece).errors.is_empty();
        let lines = pieces.chunk_by(|one, next| one.frames[0].number == next.frames[0].number);
        let sound = lines.filter(|line| line.len() == 1 || line.iter().all(is_sound));
        self.pieces = sound.flatten().cloned().collect();
    }

    /// Reports the lines that it cannot read.
    fn decode(&self, piece: &Frames) -> Decoded {
        let Stdin { globals, host_key, decoder, .. } = &self.source;
        let mut fields = SourceFields::standard(&globals.log_schema, TYPE.name);
        fields.add(host_key, globals.invocation.hostname.as_str());
        let decoded = decoder.decode(piece, &fields);
        for &(number, ref error) in &decoded.errors {
            bad_lines::report(&Line { number, file: None }, error, &self.meter);
        }
        decoded
    }
}
