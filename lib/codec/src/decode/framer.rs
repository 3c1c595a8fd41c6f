//! Cuts a stream of bytes into frames.

use std::{num::NonZeroUsize, ops::Range};

use bytes::{Bytes, BytesMut};
use memchr::memmem::Finder;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{WideTextError, without_bom};
use crate::encode::{AsciiChar, NoDelimiterError};

/// The longest frame, unless the config sets a limit.
pub const MAX_FRAME_BYTES: usize = 100 << 20;

/// Bounds the memory that one call spends on very short frames.
const MAX_FRAMES_PER_SPLIT: usize = 2048;

/// A byte order mark and a CR, which do not count toward a frame's length.
const MAX_TRIMMED_BYTES: usize = 4;

/// How input is cut into frames.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FramingConfig {
    /// What ends a frame; `bytes` makes the whole input one frame.
    #[schemars(extend("default" = "newline_delimited"))]
    method: Method,
    newline_delimited: NewlineDelimited,
    character_delimited: Option<CharacterDelimited>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Method {
    Bytes,
    #[default]
    NewlineDelimited,
    CharacterDelimited,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewlineDelimited {
    /// Longer lines are skipped and counted. Unset, a line over 100 MiB is an error.
    max_length: Option<NonZeroUsize>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CharacterDelimited {
    /// The character between frames.
    delimiter: AsciiChar,
    /// Longer frames are skipped and counted. Unset, a frame over 100 MiB is an error.
    max_length: Option<NonZeroUsize>,
}

impl FramingConfig {
    /// The framer for one stream.
    pub fn build(&self) -> Result<Framer, NoDelimiterError> {
        Ok(match self.method {
            Method::Bytes => Framer::new(b"", FrameLimit::Default),
            Method::NewlineDelimited => {
                Framer::new(b"\n", self.newline_delimited.max_length.into())
            }
            Method::CharacterDelimited => {
                let options = self.character_delimited.as_ref().ok_or(NoDelimiterError)?;
                Framer::new(&[options.delimiter.into()], options.max_length.into())
            }
        })
    }
}

/// The length past which a frame is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameLimit {
    /// [`MAX_FRAME_BYTES`]: leaving a frame out is an error.
    Default,
    /// The user's: leaving a frame out is what they asked for.
    Chosen(NonZeroUsize),
}

impl FrameLimit {
    /// The limit in bytes.
    pub fn bytes(self) -> usize {
        match self {
            Self::Default => MAX_FRAME_BYTES,
            Self::Chosen(bytes) => bytes.get(),
        }
    }
}

impl From<Option<NonZeroUsize>> for FrameLimit {
    fn from(chosen: Option<NonZeroUsize>) -> Self {
        chosen.map_or(Self::Default, Self::Chosen)
    }
}

/// Frames that share one buffer.
#[derive(Clone, Debug, Default)]
pub struct Frames {
    /// The input that the frames were cut from, delimiters and oversized frames included.
    pub bytes: Bytes,
    /// The frames that are neither empty nor too long.
    pub frames: Vec<Frame>,
    /// The numbers of the frames that were too long.
    pub oversized: Vec<u64>,
}

/// One frame, without its delimiter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// Where it lies in [`Frames::bytes`].
    pub range: Range<usize>,
    /// Its line number: frames count from 1, empty ones included.
    pub number: u64,
}

impl Frames {
    /// The number of the first frame, from which its events' positions count their lines.
    pub fn first_line(&self) -> u64 {
        self.frames.first().map_or(0, |frame| frame.number)
    }

    pub(super) fn line_of(&self, frame: &Frame) -> u32 {
        u32::try_from(frame.number - self.first_line()).unwrap_or(u32::MAX)
    }

    /// All of `bytes` as one frame.
    pub fn whole(bytes: Bytes) -> Self {
        Self {
            frames: vec![Frame { range: 0..bytes.len(), number: 1 }],
            bytes,
            oversized: Vec::new(),
        }
    }
}

/// Each text as one frame.
impl FromIterator<String> for Frames {
    fn from_iter<I: IntoIterator<Item = String>>(texts: I) -> Self {
        let mut bytes = Vec::new();
        let frames = texts.into_iter().zip(1..).map(|(text, number)| {
            bytes.extend_from_slice(text.as_bytes());
            Frame { range: bytes.len() - text.len()..bytes.len(), number }
        });
        Self { frames: frames.collect(), bytes: bytes.into(), oversized: Vec::new() }
    }
}

/// Cuts one stream into frames. Lines lose a leading byte order mark and a CR before their LF.
#[derive(Clone, Debug)]
pub struct Framer {
    /// Empty if only the end of input ends a frame.
    delimiter: Finder<'static>,
    /// A delimiter counts only at a multiple of this many bytes.
    unit: usize,
    limit: FrameLimit,
    /// How many frames have ended.
    ended: u64,
    /// How much of the unfinished frame is known to hold no delimiter.
    searched: usize,
    /// The unfinished frame is too long, and its start has been thrown away.
    discarding: bool,
}

impl Framer {
    /// A framer at the start of a stream.
    pub fn new(delimiter: &[u8], limit: FrameLimit) -> Self {
        let delimiter = Finder::new(delimiter).into_owned();
        Self { delimiter, unit: 1, limit, ended: 0, searched: 0, discarding: false }
    }

    /// A framer for UTF-16, whose frames keep their byte order mark and CR.
    pub fn wide(delimiter: &[u8], limit: FrameLimit) -> Self {
        Self { unit: 2, ..Self::new(delimiter, limit) }
    }

    /// The same framer for a stream that is taken up after so many frames.
    pub fn after(self, ended: u64) -> Self {
        Self { ended, ..self }
    }

    /// How many frames have been taken, unless a part of an oversized one has been taken too.
    pub fn ended(&self) -> Option<u64> {
        (!self.discarding).then_some(self.ended)
    }

    /// Goes on with the stream that `earlier` was cutting, perhaps by other rules.
    pub fn take_over(&mut self, earlier: &Self) {
        (self.ended, self.discarding) = (earlier.ended, earlier.discarding);
    }

    /// The length past which frames are left out.
    pub fn limit(&self) -> FrameLimit {
        self.limit
    }

    /// Takes some finished frames off the front of `buffer`; call it until it returns `None`.
    /// `at_end` says that no more input will come, which finishes the last frame.
    pub fn split(
        &mut self,
        buffer: &mut BytesMut,
        at_end: bool,
    ) -> Result<Option<Frames>, WideTextError> {
        let width = self.delimiter.needle().len();
        let is_text = self.unit == 1 && self.delimiter.needle().ends_with(b"\n");
        let is_first = is_text && self.ended == 0 && !self.discarding;
        let mut mark = if is_first { buffer.len() - without_bom(buffer)?.len() } else { 0 };

        let mut found = Frames::default();
        let mut start = 0;
        while found.frames.len() + found.oversized.len() < MAX_FRAMES_PER_SPLIT {
            let from = start + self.searched;
            let delimiter = if width == 0 { None } else { self.find(&buffer[from..]) };
            let (mut range, next) = match delimiter {
                Some(at) => (start..from + at, from + at + width),
                None if at_end && (start < buffer.len() || self.discarding) => {
                    (start..buffer.len(), buffer.len())
                }
                None => {
                    // The last bytes may be the beginning of a delimiter.
                    self.searched = (buffer.len() - start).saturating_sub(width.saturating_sub(1));
                    self.searched -= self.searched % self.unit;
                    break;
                }
            };
            range.start += std::mem::take(&mut mark);
            if is_text && buffer[range.clone()].ends_with(b"\r") {
                range.end -= 1;
            }
            self.ended += 1;
            if std::mem::take(&mut self.discarding) || range.len() > self.limit.bytes() {
                found.oversized.push(self.ended);
            } else if !range.is_empty() {
                found.frames.push(Frame { range, number: self.ended });
            }
            (start, self.searched) = (next, 0);
        }

        let longest = self.limit.bytes().saturating_add(MAX_TRIMMED_BYTES);
        if start == 0 && self.searched > longest {
            start = std::mem::take(&mut self.searched);
            self.discarding = true;
        }
        found.bytes = buffer.split_to(start).freeze();
        Ok((start > 0 || !found.oversized.is_empty()).then_some(found))
    }

    fn find(&self, bytes: &[u8]) -> Option<usize> {
        let mut at = self.delimiter.find(bytes)?;
        while self.unit > 1 && at % self.unit != 0 {
            at += 1 + self.delimiter.find(&bytes[at + 1..])?;
        }
        Some(at)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Each frame's number, with its text unless it was too long.
    fn frames(mut framer: Framer, input: &[u8], read_size: usize) -> Vec<(u64, Option<Vec<u8>>)> {
        let (mut buffer, mut all) = (BytesMut::new(), Vec::new());
        for read in input.chunks(read_size).chain([&[][..]]) {
            buffer.extend_from_slice(read);
            while let Some(found) = framer.split(&mut buffer, read.is_empty()).unwrap() {
                let text = |frame: &Frame| Some(found.bytes[frame.range.clone()].to_vec());
                all.extend(found.frames.iter().map(|frame| (frame.number, text(frame))));
                all.extend(found.oversized.iter().map(|number| (*number, None)));
            }
            assert!(buffer.len() <= framer.limit.bytes() + 8);
        }
        all.sort();
        all
    }

    #[test]
    fn a_windows_file_gives_the_lines_of_a_clean_one() {
        let found =
            frames(Framer::new(b"\n", FrameLimit::Default), "\u{feff}a\r\n\r\nb".as_bytes(), 1);
        assert_eq!(found, [(1, Some(b"a".to_vec())), (3, Some(b"b".to_vec()))]);
    }

    #[test]
    fn utf_16_is_refused() {
        let mut buffer = BytesMut::from(&b"\xff\xfea\0\n\0"[..]);
        assert!(Framer::new(b"\n", FrameLimit::Default).split(&mut buffer, true).is_err());
    }

    #[test]
    fn a_wide_delimiter_does_not_match_across_two_characters() {
        let found = frames(Framer::wide(b"\n\0", FrameLimit::Default), b"A\n\0N\n\0b\0", 1);
        assert_eq!(found, [(1, Some(b"A\n\0N".to_vec())), (2, Some(b"b\0".to_vec()))]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn frames_do_not_depend_on_how_input_arrives(input in "[ab|;]{0,60}", delimiter in r"\||\|;", read_size in 1..70usize) {
            let limit = FrameLimit::from(NonZeroUsize::new(5));
            let expected: Vec<_> = (1..)
                .zip(input.split(&delimiter))
                .filter(|(_, text)| !text.is_empty())
                .map(|(number, text)| (number, (text.len() <= 5).then(|| text.as_bytes().to_vec())))
                .collect();
            prop_assert_eq!(frames(Framer::new(delimiter.as_bytes(), limit), input.as_bytes(), read_size), expected);
        }
    }
}
