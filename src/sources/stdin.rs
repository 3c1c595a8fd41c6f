//! The `stdin` source.

use std::{io, sync::Arc, time::Duration};

use bytes::BytesMut;
use futures::FutureExt;
use metrics::Counter;
use schemars::JsonSchema;
use serde::Deserialize;

use tokio::{sync::Mutex, task::JoinHandle};
use vector_gcp_config::Diagnostic;
use vector_gcp_core::{
    OptionalPath, SourceFields,
    decode::{Decoded, Decoder, DecodingConfig, Framer, Frames, FramingConfig},
};

use super::bad_lines::BadLines;
use crate::{
    component::{BoxError, Claim, ComponentType, Role, Source, SourceContext, Task},
    config::{Globals, Options, SourceOptions},
    telemetry::Meter,
    topology::{Line, Parcel, Shutdown, relay},
};

pub const TYPE: ComponentType = ComponentType {
    name: "stdin",
    summary: "Reads standard input until it ends.",
    example: "",
    schemas: |generator| vec![generator.subschema_for::<StdinConfig>()],
    load,
};

const READ_BYTES: usize = 256 << 10;

/// At shutdown, a read that takes longer than this is waiting for input, and has consumed none.
const LAST_READ: Duration = Duration::from_millis(50);

/// What has been taken from standard input but is not an event yet. It outlives a reload.
static UNREAD: Mutex<Option<Unread>> = Mutex::const_new(None);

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

#[derive(Default)]
struct Unread {
    buffer: BytesMut,
    /// A read that has the buffer, and says whether input has ended.
    reading: Option<JoinHandle<io::Result<(BytesMut, bool)>>>,
    /// The last pipeline's, which knows the line number.
    framer: Option<Framer>,
    bad_lines: BadLines,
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
        let mut source = self.clone();
        // Fewer, larger reads. This fails harmlessly if the input is not a pipe.
        #[cfg(target_os = "linux")]
        rustix::pipe::fcntl_setpipe_size(rustix::stdio::stdin(), READ_BYTES).ok();
        Ok(async move {
            let mut unread = UNREAD.lock().await;
            let unread = unread.get_or_insert_default();
            unread.framer.iter().for_each(|earlier| source.framer.take_over(earlier));
            let mut reader = Reader {
                source,
                unread,
                at_end: false,
                shutdown: &shutdown,
                received_bytes: meter.received_bytes("none"),
                meter,
            };
            let parcels = futures::stream::try_unfold(&mut reader, async |reader| {
                Ok(reader.next().await?.map(|parcel| (parcel, reader)))
            });
            relay(parcels, output, &shutdown).await?;
            reader.unread.framer = Some(reader.source.framer);
            if shutdown.is_reload() { Ok(()) } else { reader.unread.bad_lines.finish() }
        }
        .boxed())
    }

    fn claim(&self) -> Option<Claim> {
        Some(Claim::Stdin)
    }
}

struct Reader<'a> {
    source: Stdin,
    unread: &'a mut Unread,
    at_end: bool,
    shutdown: &'a Shutdown,
    meter: Meter,
    received_bytes: Counter,
}

impl Reader<'_> {
    async fn next(&mut self) -> Result<Option<Parcel>, BoxError> {
        loop {
            if self.unread.reading.is_none() {
                if let Some(frames) =
                    self.source.framer.split(&mut self.unread.buffer, self.at_end)?
                {
                    return Ok(Some(self.decode(&frames)));
                }
                if self.at_end || self.shutdown.has_begun() {
                    return Ok(None);
                }
            }
            let Unread { buffer, reading, .. } = &mut *self.unread;
            let read = reading.get_or_insert_with(|| {
                let buffer = std::mem::take(buffer);
                tokio::task::spawn_blocking(|| read(buffer))
            });
            tokio::select! {
                read = read => {
                    *reading = None;
                    (*buffer, self.at_end) = read??;
                }
                () = self.shutdown.begun().then(|()| tokio::time::sleep(LAST_READ)) => return Ok(None),
            }
        }
    }

    fn decode(&mut self, frames: &Frames) -> Parcel {
        self.received_bytes.increment(frames.bytes.len() as u64);
        let Stdin { globals, host_key, framer, decoder } = &self.source;
        let mut fields = SourceFields::standard(&globals.log_schema, TYPE.name);
        fields.add(host_key, globals.invocation.hostname.as_str());
        let Decoded { events, lines, errors } = decoder.decode(frames, &fields);

        let (bad_lines, meter) = (&mut self.unread.bad_lines, &self.meter);
        bad_lines.oversized(&frames.oversized, None, framer.limit(), "max_length", meter);
        for (number, error) in errors {
            bad_lines.report(&Line { number, file: None }, &error, meter);
        }
        Parcel { events, lines, origin: None }
    }
}

fn read(mut buffer: BytesMut) -> io::Result<(BytesMut, bool)> {
    let start = buffer.len();
    // Short reads share one allocation, so that a trickle of lines does not pin a large one each.
    let spare = buffer.capacity() - start;
    buffer.resize(
        start + if spare >= READ_BYTES / 8 { spare.min(READ_BYTES) } else { READ_BYTES },
        0,
    );
    let count = rustix::io::retry_on_intr(|| {
        rustix::io::read(rustix::stdio::stdin(), &mut buffer[start..])
    })?;
    buffer.truncate(start + count);
    Ok((buffer, count == 0))
}
