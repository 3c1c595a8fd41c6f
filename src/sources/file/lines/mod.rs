//! From a file's bytes to the texts of events, and to the marks between them.

mod charset;
mod cutter;
mod multiline;

use std::ops::Range;

pub(super) use charset::Charset;
pub(super) use cutter::{Cut, Cutter, Ending};
pub(super) use multiline::Multiline;
use snafu::{OptionExt, Snafu};
use vector_gcp_codec::decode::{Frame, FrameLimit, Framer, Frames};

/// How the files of one source are written.
pub(super) struct Syntax {
    framer: Framer,
    charset: Charset,
    pub multiline: Option<Multiline>,
}

#[derive(Debug, Snafu)]
#[snafu(display(
    "`line_delimiter` needs at least one character, and only ones that `encoding.charset` has"
))]
pub(super) struct DelimiterError;

impl Syntax {
    pub fn new(
        delimiter: &str,
        limit: FrameLimit,
        charset: Charset,
        multiline: Option<Multiline>,
    ) -> Result<Self, DelimiterError> {
        let delimiter =
            charset.encode(delimiter).filter(|bytes| !bytes.is_empty()).context(DelimiterSnafu)?;
        let framer = if charset.is_wide() { Framer::wide } else { Framer::new };
        Ok(Self { framer: framer(&delimiter, limit), charset, multiline })
    }
}

/// Texts, and the offset in the file at which each begins.
#[derive(Debug, Default)]
pub(super) struct Texts {
    pub frames: Frames,
    pub offsets: Vec<u64>,
}

/// Where a text begins.
#[derive(Clone, Copy, Debug)]
struct Start {
    line: u64,
    offset: u64,
}

/// Collects texts that do not stand in the file as they are.
#[derive(Default)]
struct Rewritten {
    bytes: Vec<u8>,
    texts: Texts,
}

impl Texts {
    fn iter(&self) -> impl Iterator<Item = (&[u8], Start)> {
        self.frames.frames.iter().zip(&self.offsets).map(|(frame, &offset)| {
            (&self.frames.bytes[frame.range.clone()], Start { line: frame.number, offset })
        })
    }
}

impl Rewritten {
    fn push(&mut self, text: &[u8], start: Start) {
        let range = Range { start: self.bytes.len(), end: self.bytes.len() + text.len() };
        self.bytes.extend_from_slice(text);
        self.texts.frames.frames.push(Frame { range, number: start.line });
        self.texts.offsets.push(start.offset);
    }

    fn replace(mut self, texts: &mut Texts) {
        self.texts.frames.bytes = self.bytes.into();
        self.texts.frames.oversized = std::mem::take(&mut texts.frames.oversized);
        *texts = self.texts;
    }
}
