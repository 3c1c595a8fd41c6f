//! What the sinks that write byte streams share: framing, and acknowledging after the write.

use std::{fmt::Display, sync::Arc};

use futures::FutureExt;
use schemars::JsonSchema;
use serde::Deserialize;
use tracing::Span;
use vector_gcp_codec::encode::{
    EncodeError, Encoder, EncodingConfig, OutputFraming, OutputFramingConfig,
};
use vector_gcp_config::Diagnostic;
use vector_gcp_event::{Batch, Event, EventFailure, Position};

use crate::{
    component::{BoxError, Task},
    config::Options,
    telemetry::Meter,
    topology::Input,
};

/// Batches that are waiting are written together, and share a sync, up to this many.
const MAX_GROUP: usize = 64;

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

impl Format {
    pub fn load(options: &mut Options<'_>) -> Result<Self, Diagnostic> {
        options.ignore("encoding.csv.capacity", "rows may be of any length");
        let StreamConfig { encoding, framing } = options.extract()?;
        let encoder = options.at("encoding", encoding.build(&options.globals.log_schema))?;
        Ok(Self { framing: options.at("framing", framing.build(&encoder))?, encoder })
    }

    pub fn encode(&self, event: &Event, out: &mut Vec<u8>) -> Result<(), EncodeError> {
        self.framing.encode(&self.encoder, event, out)
    }
}

/// Batches that are written together.
pub struct Group<'a> {
    batches: &'a [Batch],
    meter: &'a Meter,
    failed: usize,
}

/// Names one event of a [`Group`].
#[derive(Clone, Copy)]
pub struct Place {
    batch: usize,
    position: Position,
}

impl<'a> Group<'a> {
    pub fn events(&self) -> impl Iterator<Item = (Place, &'a Event)> + use<'a> {
        self.batches.iter().enumerate().flat_map(|(batch, Batch { events, .. })| {
            events.iter().map(move |event| (Place { batch, position: event.position() }, event))
        })
    }

    /// Tells the source that one event was not written.
    pub fn fail(&mut self, Place { batch, position }: Place, reason: impl Display) {
        tracing::error!("an event was not written: {reason}");
        let reason = format!("sink `{}`: {reason}", self.meter.id());
        self.batches[batch].ack.fail(EventFailure { position, reason, retryable: false });
        self.meter.error("sending", "encoder_failed");
        self.failed += 1;
    }
}

/// Passes groups to `write` on a blocking thread, and acknowledges them when it has returned how
/// many bytes it wrote.
pub fn run(
    mut input: Input,
    meter: Meter,
    write: impl Fn(&mut Group<'_>) -> Result<usize, BoxError> + Send + Sync + 'static,
) -> Task {
    let (sent, sent_bytes) = (meter.sent(&[]), meter.counter("component_sent_bytes_total", &[]));
    let shared = Arc::new((meter, write));
    async move {
        while let Some(first) = input.recv().await {
            let batches: Vec<_> = std::iter::once(first)
                .chain(std::iter::from_fn(|| input.try_recv()))
                .take(MAX_GROUP)
                .collect();
            let (shared, span) = (Arc::clone(&shared), Span::current());
            let work = move || {
                let (meter, write) = &*shared;
                let mut group = Group { batches: &batches, meter, failed: 0 };
                let bytes = span.in_scope(|| write(&mut group))?;
                meter.discard(group.failed, false);
                let events =
                    batches.iter().map(|batch| batch.events.len()).sum::<usize>() - group.failed;
                batches.into_iter().for_each(|batch| batch.ack.settle());
                Ok::<_, BoxError>((events, bytes))
            };
            let (events, bytes) = tokio::task::spawn_blocking(work).await??;
            sent.add(events, bytes);
            sent_bytes.increment(bytes as u64);
        }
        Ok(())
    }
    .boxed()
}
