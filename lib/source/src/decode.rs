//! The decode stage: turns a stream's frames into chunks whose jobs decode them.

use std::{convert::Infallible, path::Path, sync::Arc};

use metrics::Counter;
use vector_gcp_codec::decode::{Decoder, FrameLimit, Frames};
use vector_gcp_component::Context;
use vector_gcp_event::{Event, Position, SourceFields};

use crate::{BadLines, Chunk, Line, chunk::Piece, pieces::Cutter};

/// Sets the fields that differ for each event, given the number of its frame.
pub type Annotate = Arc<dyn Fn(&mut Event, u64) + Send + Sync>;

/// Frames as a source has read them.
#[derive(Default)]
pub struct Read {
    /// The input.
    pub frames: Frames,
    /// What every event gets.
    pub fields: SourceFields,
    /// What each event gets besides.
    pub annotate: Option<Annotate>,
    /// The file that messages name.
    pub file: Option<Arc<Path>>,
}

/// Decodes one source's frames, and accounts for those that give no event.
#[derive(Clone)]
pub struct DecodeStage(Arc<Shared>);

struct Shared {
    decoder: Decoder,
    limit: FrameLimit,
    limit_option: &'static str,
    bad_lines: BadLines,
    received_bytes: Counter,
}

impl DecodeStage {
    /// For input that came by `protocol`, and was framed under the `limit` that an option sets.
    pub fn new(
        context: &Context,
        protocol: &str,
        decoder: Decoder,
        (limit, limit_option): (FrameLimit, &'static str),
    ) -> Self {
        let received_bytes = context.meter.received_bytes(protocol);
        let bad_lines = BadLines::new(context);
        Self(Arc::new(Shared { decoder, limit, limit_option, bad_lines, received_bytes }))
    }

    /// Counts the input, and leaves its decoding to the chunk's jobs.
    pub fn chunk(&self, Read { frames, fields, annotate, file }: Read) -> Chunk {
        let Shared { decoder, limit, limit_option, bad_lines, received_bytes } = &*self.0;
        received_bytes.increment(frames.bytes.len() as u64);
        for &number in &frames.oversized {
            bad_lines.oversized(Line { number, file: file.as_deref() }, *limit, limit_option);
        }
        let first_line = frames.first_line();
        let job = Arc::new(Job { stage: self.clone(), fields, annotate, file, first_line });
        let Ok(mut pieces) = Cutter::new(decoder, 0).divide(frames, |_| Ok::<_, Infallible>(()));

        // A bad line gives no event at all, so one that is in several pieces is tried first.
        let lines = pieces.chunk_by(|one, next| one.first_line() == next.first_line());
        let is_bad = |line: &&[Frames]| line.len() > 1 && !line.iter().all(|it| job.decode(it).1);
        let bad: Vec<_> = lines.filter(is_bad).map(|line| line[0].first_line()).collect();
        pieces.retain(|piece| !bad.contains(&piece.first_line()));

        let piece = |frames: Frames| {
            let job = Arc::clone(&job);
            Piece { bytes: frames.bytes.len(), decode: Box::new(move || job.events(&frames)) }
        };
        let pieces = pieces.into_iter().map(piece).collect();
        Chunk { pieces, first_line: Some(first_line), origin: None }
    }

    /// To be called when the source ends: makes the exit status tell of its bad lines.
    pub fn finish(&self) {
        self.0.bad_lines.finish();
    }
}

/// What the pieces of one chunk share.
struct Job {
    stage: DecodeStage,
    fields: SourceFields,
    annotate: Option<Annotate>,
    file: Option<Arc<Path>>,
    first_line: u64,
}

impl Job {
    /// The events, and whether every frame was sound. The others are reported.
    fn decode(&self, frames: &Frames) -> (Vec<Event>, bool) {
        let Shared { decoder, bad_lines, .. } = &*self.stage.0;
        let decoded = decoder.decode(frames, &self.fields);
        for &(number, ref error) in &decoded.errors {
            bad_lines.report(Line { number, file: self.file.as_deref() }, error);
        }
        if let Some(&(number, ref error)) = decoded.unparsed.first() {
            let first = Line { number, file: self.file.as_deref() };
            bad_lines.kept(decoded.unparsed.len(), first, error);
        }
        (decoded.events, decoded.errors.is_empty())
    }

    fn events(&self, frames: &Frames) -> Vec<Event> {
        let line = u32::try_from(frames.first_line() - self.first_line).unwrap_or(u32::MAX);
        let mut events = crate::pieces::moved(self.decode(frames).0, Position { index: 0, line });
        if let Some(annotate) = &self.annotate {
            for event in &mut events {
                annotate(event, self.first_line + u64::from(event.position().line));
            }
        }
        events
    }
}
