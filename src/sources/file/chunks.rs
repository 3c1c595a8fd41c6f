//! Gives a follower's lines their fields, and takes their fate back to it.

use std::{path::Path, sync::Arc};

use vector_gcp_codec::decode::{Decoder, DecodingConfig};
use vector_gcp_component::Context;
use vector_gcp_event::{Event, SourceFields};
use vector_gcp_source::{Annotate, Chunk, DecodeStage, Fate, Line, Origin, Read};
use vector_gcp_tail::{Lines, Receipt, Verdict};

use super::{config::Setup, state::State};

#[derive(Clone)]
pub struct Packer {
    source_type: &'static str,
    setup: Arc<Setup>,
    stage: DecodeStage,
    state: Arc<State>,
}

/// One that is dropped without a fate counts as interrupted.
struct Unsettled {
    state: Arc<State>,
    path: Arc<Path>,
    receipt: Option<Receipt>,
    verdict: Verdict,
}

impl Packer {
    pub fn new(
        source_type: &'static str,
        setup: &Arc<Setup>,
        context: &Context,
        state: &Arc<State>,
    ) -> Self {
        let decoder = Decoder::new(&DecodingConfig::default(), &setup.globals.log_schema);
        let limit = (setup.config.max_line_bytes.into(), "max_line_bytes");
        let stage = DecodeStage::new(context, "file", decoder, limit);
        Self { source_type, setup: Arc::clone(setup), stage, state: Arc::clone(state) }
    }

    pub fn pack(&self, Lines { frames, offsets, malformed, path, receipt }: Lines) -> Chunk {
        let Setup { config, globals, .. } = &*self.setup;
        if let Some(line) = malformed.map(|number| Line { number, file: Some(&path) }) {
            tracing::warn!(
                "{line} has bytes that are not of its character set, which became U+FFFD"
            );
        }
        let mut fields = SourceFields::standard(&globals.log_schema, self.source_type);
        let host_key = config.host_key.as_ref().unwrap_or(&globals.log_schema.host_key);
        fields.overwrite(host_key, globals.invocation.hostname.as_str());
        fields.overwrite(&config.file_key, path.to_string_lossy());
        let annotate = config.offset_key.0.clone().map(|key| -> Annotate {
            let lines: Vec<_> = frames.frames.iter().map(|frame| frame.number).collect();
            Arc::new(move |event: &mut Event, line| {
                if let Ok(index) = lines.binary_search(&line) {
                    event.set(&key, offsets[index] as i64);
                }
            })
        });
        let chunk = self.stage.chunk(Read { frames, fields, annotate, file: Some(path.clone()) });
        let state = Arc::clone(&self.state);
        chunk.read_from(Unsettled { state, path, receipt, verdict: Verdict::Interrupted })
    }

    /// Makes the exit status tell of the lines that were too long.
    pub fn finish(&self) {
        self.stage.finish();
    }
}

impl Origin for Unsettled {
    fn path(&self) -> Option<&Path> {
        Some(&self.path)
    }

    fn conclude(mut self: Box<Self>, fate: Fate) {
        self.verdict = match fate {
            Fate::Settled => Verdict::Delivered,
            Fate::FailedAt { line } => Verdict::Failed { line },
            Fate::Interrupted => Verdict::Interrupted,
        };
    }
}

impl Drop for Unsettled {
    fn drop(&mut self) {
        self.receipt
            .take()
            .into_iter()
            .for_each(|receipt| self.state.settle(receipt, self.verdict));
    }
}
