//! The texts of events, each with the place in its log at which it begins.

use vector_gcp_codec::decode::{Frame, Frames};

#[derive(Debug, Default)]
pub struct Texts {
    pub frames: Frames,
    pub offsets: Vec<u64>,
    /// The first line that was not valid in its character set.
    pub malformed: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Start {
    pub line: u64,
    pub offset: u64,
}

/// Collects texts that do not stand in the log as they are.
#[derive(Default)]
pub struct Rewritten {
    bytes: Vec<u8>,
    frames: Vec<Frame>,
    offsets: Vec<u64>,
}

impl Texts {
    /// For frames that were cut from `base` on.
    pub fn new(frames: Frames, base: u64) -> Self {
        // The first line begins before its byte order mark.
        let offset =
            |frame: &Frame| base + if frame.number == 1 { 0 } else { frame.range.start as u64 };
        Self { offsets: frames.frames.iter().map(offset).collect(), frames, malformed: None }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], Start)> {
        self.frames.frames.iter().zip(&self.offsets).map(|(frame, &offset)| {
            (&self.frames.bytes[frame.range.clone()], Start { line: frame.number, offset })
        })
    }
}

impl FromIterator<Self> for Texts {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let (mut all, mut texts) = (Rewritten::default(), Self::default());
        for part in parts {
            part.iter().for_each(|(text, start)| all.push(text, start));
        }
        all.replace(&mut texts);
        texts
    }
}

impl Rewritten {
    pub fn push(&mut self, text: &[u8], start: Start) {
        let range = self.bytes.len()..self.bytes.len() + text.len();
        self.bytes.extend_from_slice(text);
        self.frames.push(Frame { range, number: start.line });
        self.offsets.push(start.offset);
    }

    pub fn replace(self, texts: &mut Texts) {
        (texts.frames.bytes, texts.frames.frames) = (self.bytes.into(), self.frames);
        texts.offsets = self.offsets;
    }
}
