//! What the sinks that write byte streams share: framing, and acknowledging after the write.

use std::{collections::BTreeMap, fmt::Display, sync::Arc};

use futures::FutureExt;
use schemars::JsonSchema;
use serde::Deserialize;
use tracing::Span;
use vector_gcp_codec::encode::{Encoder, EncodingConfig, OutputFraming, OutputFramingConfig};
use vector_gcp_component::{BoxError, Input, Meter, Options, Packed, Parcel, SinkContext, Started};
use vector_gcp_config::Diagnostic;
use vector_gcp_event::{Ack, Event, EventFailure, Fault, Position};

/// Parcels that are waiting are written together, and share a sync, up to this many.
const MAX_GROUP: usize = 256;

#[derive(Debug, Deserialize, JsonSchema)]
pub struct StreamConfig {
    encoding: EncodingConfig,
    #[serde(default)]
    framing: OutputFramingConfig,
}

#[derive(Clone, Debug)]
pub struct Format {
    encoder: Encoder,
    pub framing: OutputFraming,
}

/// Where a sink's bytes go.
pub trait Streams: Send + Sync + 'static {
    /// Tells one stream from another.
    type Name: Clone + Ord + Send + Sync;

    fn format(&self) -> &Format;

    /// The stream that an event goes to. `buffer` is for rendering.
    fn name(&self, event: &Event, buffer: &mut Vec<u8>) -> Result<Self::Name, BoxError>;

    /// Returns once the bytes are safe. It may block.
    fn write(&self, name: &Self::Name, bytes: &[u8]) -> Result<(), WriteError>;
}

pub enum WriteError {
    /// The name that the events chose cannot be used.
    Name(String),
    /// The stream cannot be written to.
    Stream(String),
}

/// Encoded events, by their stream.
type Load<N> = BTreeMap<N, Text>;

#[derive(Default)]
struct Text {
    bytes: Vec<u8>,
    positions: Vec<Position>,
}

impl Format {
    pub fn load(options: &mut Options<'_>) -> Result<Self, Diagnostic> {
        let StreamConfig { encoding, framing } = super::encoding::extract(options)?;
        let encoder = options.at("encoding", encoding.build(&options.globals.log_schema))?;
        Ok(Self { framing: options.at("framing", framing.build(&encoder))?, encoder })
    }
}

struct StreamSink<S> {
    streams: S,
    meter: Meter,
}

pub fn start(streams: impl Streams, SinkContext { context, buffer, .. }: SinkContext) -> Started {
    let meter = &context.meter;
    let (sent, sent_bytes) = (meter.sent(&[]), meter.counter("component_sent_bytes_total", &[]));
    let sink = Arc::new(StreamSink { streams, meter: meter.clone() });
    let packer = Arc::clone(&sink);
    let (inlet, mut input) =
        Input::open(&context, Some(buffer), move |events, ack| packer.pack(&events, ack));
    let task = async move {
        while let Some(first) = input.recv().await {
            let waiting = std::iter::from_fn(|| input.try_recv());
            let group = std::iter::once(first).chain(waiting).take(MAX_GROUP).collect();
            let (sink, span) = (Arc::clone(&sink), Span::current());
            let write = move || span.in_scope(|| sink.write(group));
            let (events, bytes) = tokio::task::spawn_blocking(write).await??;
            sent.add(events, bytes);
            sent_bytes.increment(bytes as u64);
        }
        Ok(())
    };
    Started { inlet, task: task.boxed() }
}

impl<S: Streams> StreamSink<S> {
    fn pack(&self, events: &[Event], ack: &Ack) -> Packed<Load<S::Name>> {
        let (Format { encoder, framing }, mut buffer) = (self.streams.format(), Vec::new());
        let mut load = Load::<S::Name>::new();
        for event in events {
            match self.streams.name(event, &mut buffer).map(|name| load.entry(name).or_default()) {
                Ok(text) => match framing.encode(encoder, event, &mut text.bytes) {
                    Ok(()) => text.positions.push(event.position()),
                    Err(error) => self.fail(ack, event.position(), Fault::Unencodable, error),
                },
                Err(error) => self.fail(ack, event.position(), Fault::Unroutable, error),
            }
        }
        load.retain(|_, text| !text.positions.is_empty());
        Packed { bytes: load.values().map(|text| text.bytes.len()).sum(), load }
    }

    /// Writes each stream once, and returns how many events and bytes that was.
    fn write(&self, group: Vec<Parcel<Load<S::Name>>>) -> Result<(usize, usize), BoxError> {
        let mut streams = BTreeMap::<_, Vec<_>>::new();
        for Parcel { load, ack, .. } in &group {
            load.iter().for_each(|(name, text)| streams.entry(name).or_default().push((text, ack)));
        }
        let (mut events, mut written) = (0, 0);
        for (name, texts) in streams {
            let bytes = Vec::from_iter(texts.iter().map(|(text, _)| &text.bytes[..])).concat();
            let each =
                texts.iter().flat_map(|(text, ack)| text.positions.iter().map(move |at| (ack, at)));
            match self.streams.write(name, &bytes) {
                Ok(()) => (events, written) = (events + each.count(), written + bytes.len()),
                Err(WriteError::Name(problem)) => {
                    each.for_each(|(ack, at)| self.fail(ack, *at, Fault::Unroutable, &problem));
                }
                Err(WriteError::Stream(problem)) => return Err(problem.into()),
            }
        }
        group.into_iter().for_each(|parcel| parcel.ack.settle());
        Ok((events, written))
    }

    /// Tells the source that one event was not written.
    fn fail(&self, ack: &Ack, position: Position, fault: Fault, reason: impl Display) {
        let reason = format!("sink `{}`: {reason}", self.meter.id());
        tracing::error!("an event was not written: {reason}");
        ack.fail(EventFailure { position, fault, reason });
        self.meter.error("sending", "encoder_failed");
        self.meter.discard(1, false);
    }
}
