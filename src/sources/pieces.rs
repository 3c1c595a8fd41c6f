//! Divides frames, and large JSON arrays within them, into pieces that are each cheap to decode.

use std::ops::Range;

use bytes::Bytes;
use vector_gcp_codec::decode::{Frame, Frames, without_bom};

use crate::server::limits;

/// What an event costs besides its text, so that a piece of tiny ones is small too.
const EVENT_BYTES: usize = 64;

pub struct Cutter {
    pub is_json: bool,
    /// The bytes that the source's fields add to each event.
    pub added_bytes: usize,
}

/// What a large frame of JSON holds.
#[derive(Default)]
pub struct Census {
    pub events: usize,
    /// In its largest event, as [`limits::VALUES`] counts them.
    pub values: usize,
}

impl Cutter {
    /// No piece is empty, and those of one array are neighbours that each have its frame's number.
    /// `admit` can refuse a large frame before it is copied.
    pub fn divide<E>(
        &self,
        found: &Frames,
        admit: impl Fn(Census) -> Result<(), E>,
    ) -> Result<Vec<Frames>, E> {
        let (mut pieces, mut first, mut weight) = (Vec::new(), 0, 0);
        for (index, frame) in found.frames.iter().enumerate() {
            let text = &found.bytes[frame.range.clone()];
            let own = self.weight(text);
            if weight + own > limits::PIECE_BYTES {
                pieces.extend(part(&found.bytes, &found.frames[first..index]));
                (first, weight) = (index, 0);
            }
            weight += own;
            if self.is_json && own > limits::PIECE_BYTES {
                let (runs, census) = self.runs(text);
                admit(census)?;
                if runs.len() > 1 {
                    pieces.extend(runs.into_iter().map(|run| array(text, run, frame.number)));
                    (first, weight) = (index + 1, 0);
                }
            }
        }
        pieces.extend(part(&found.bytes, &found.frames[first..]));
        Ok(pieces)
    }

    /// At least what a frame's events cost.
    fn weight(&self, text: &[u8]) -> usize {
        let may_be_array = self.is_json && text.first() != Some(&b'{');
        let events = if may_be_array { memchr::memchr_iter(b'{', text).count().max(1) } else { 1 };
        text.len() + events * (EVENT_BYTES + self.added_bytes)
    }

    /// Divides a JSON array between its objects. It follows only strings and brackets: the decoder
    /// finds whatever else is wrong.
    fn runs(&self, text: &[u8]) -> (Vec<Range<usize>>, Census) {
        let bare = without_bom(text).unwrap_or(text);
        let is_array = bare.trim_ascii_start().starts_with(b"[");
        let (mut runs, mut start, mut events, mut census) = (Vec::new(), 0, 0, Census::default());
        let (mut depth, mut values, mut at) = (0_usize, 0, 0);
        while let Some(&byte) = text.get(at) {
            match byte {
                b'"' => at = end_of_string(text, at + 1),
                b'[' => (depth, values) = (depth + 1, values + 1),
                b'{' => (depth, values) = (depth + 1, values + limits::OBJECT_WEIGHT),
                b']' | b'}' => depth = depth.saturating_sub(1),
                b',' if is_array && depth == 1 && is_between_objects(text, at) => {
                    (values, events, census.events) = (0, events + 1, census.events + 1);
                    if at - start + events * (EVENT_BYTES + self.added_bytes) > limits::PIECE_BYTES
                    {
                        runs.push(start..at);
                        (start, events) = (at + 1, 0);
                    }
                }
                b',' => values += 1,
                _ => {}
            }
            census.values = census.values.max(values);
            at += 1;
        }
        runs.push(start..text.len());
        census.events += 1;
        (runs, census)
    }
}

/// Where the closing quote is, or else the end of the text.
fn end_of_string(text: &[u8], mut at: usize) -> usize {
    while let Some(found) = text.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if text[at + found] == b'"' {
            return at + found;
        }
        at += found + 2;
    }
    text.len()
}

fn is_between_objects(text: &[u8], comma: usize) -> bool {
    text[..comma].trim_ascii_end().ends_with(b"}")
        && text[comma + 1..].trim_ascii_start().starts_with(b"{")
}

/// Some neighbouring frames, with only their own part of `bytes`.
fn part(bytes: &Bytes, frames: &[Frame]) -> Option<Frames> {
    let (start, end) = (frames.first()?.range.start, frames.last()?.range.end);
    let moved = |Frame { range, number }: &Frame| Frame {
        range: range.start - start..range.end - start,
        number: *number,
    };
    let frames = frames.iter().map(moved).collect();
    Some(Frames { bytes: bytes.slice(start..end), frames, oversized: Vec::new() })
}

/// A run of an array's objects, as an array of its own.
fn array(text: &[u8], run: Range<usize>, number: u64) -> Frames {
    let open: &[u8] = if run.start == 0 { b"" } else { b"[" };
    let close: &[u8] = if run.end == text.len() { b"" } else { b"]" };
    let mut frames = Frames::whole([open, &text[run], close].concat().into());
    frames.frames[0].number = number;
    frames
}
