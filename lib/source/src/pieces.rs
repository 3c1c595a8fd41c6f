//! Divides frames, and large JSON arrays within them, into pieces that are each cheap to decode.

use std::ops::Range;

use bytes::Bytes;
use vector_gcp_codec::decode::{Decoder, DecodingCodec, Frame, Frames, without_bom};
use vector_gcp_event::{Event, Position};
use vector_gcp_net::http::limits;

/// What an event costs besides its text, so that a piece of tiny ones is small too.
const EVENT_BYTES: usize = 64;

pub(crate) struct Cutter {
    is_json: bool,
    /// The bytes that the source's fields add to each event.
    added_bytes: usize,
}

/// What a large frame of JSON holds.
#[derive(Default)]
pub(crate) struct Contents {
    pub events: usize,
    /// In its largest event, as [`limits::VALUES`] counts them.
    pub values: usize,
}

impl Cutter {
    pub fn new(decoder: &Decoder, added_bytes: usize) -> Self {
        Self { is_json: decoder.codec() == DecodingCodec::Json, added_bytes }
    }

    /// No piece is empty, and those of one array are neighbours that each have its frame's number.
    /// `admit` can refuse a large frame before it is copied.
    pub fn divide<E>(
        &self,
        found: Frames,
        admit: impl Fn(Contents) -> Result<(), E>,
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
                let (runs, contents) = self.runs(text);
                admit(contents)?;
                if runs.len() > 1 {
                    pieces.extend(runs.into_iter().map(|run| array(text, run, frame.number)));
                    (first, weight) = (index + 1, 0);
                }
            }
        }
        if first == 0 && !found.frames.is_empty() {
            return Ok(vec![found]);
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
    fn runs(&self, text: &[u8]) -> (Vec<Range<usize>>, Contents) {
        let bare = without_bom(text).unwrap_or(text);
        let is_array = bare.trim_ascii_start().starts_with(b"[");
        let (mut runs, mut start, mut events, mut contents) =
            (Vec::new(), 0, 0, Contents::default());
        let (mut depth, mut values, mut at) = (0_usize, 0, 0);
        while let Some(&byte) = text.get(at) {
            match byte {
                b'"' => at = end_of_string(text, at + 1),
                b'[' => (depth, values) = (depth + 1, values + 1),
                b'{' => (depth, values) = (depth + 1, values + limits::OBJECT_WEIGHT),
                b']' | b'}' => depth = depth.saturating_sub(1),
                b',' if is_array && depth == 1 && is_between_objects(text, at) => {
                    (values, events, contents.events) = (0, events + 1, contents.events + 1);
                    if at - start + events * (EVENT_BYTES + self.added_bytes) > limits::PIECE_BYTES
                    {
                        runs.push(start..at);
                        (start, events) = (at + 1, 0);
                    }
                }
                b',' => values += 1,
                _ => {}
            }
            contents.values = contents.values.max(values);
            at += 1;
        }
        runs.push(start..text.len());
        contents.events += 1;
        (runs, contents)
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

/// A piece's events at their positions in the whole, in which the piece begins at `start`.
pub(crate) fn moved(events: Vec<Event>, start: Position) -> Vec<Event> {
    if start == Position::default() {
        return events;
    }
    let place = |event: Event| {
        let Position { index, line } = event.position();
        event.at(Position { index: start.index + index, line: start.line.saturating_add(line) })
    };
    events.into_iter().map(place).collect()
}
