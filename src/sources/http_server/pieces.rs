//! Cuts a body into pieces that are each cheap to decode.

use std::ops::Range;

use bytes::{Bytes, BytesMut};
use vector_gcp_core::decode::{Frame, FrameLimit, Framer, Frames};

use crate::server::{Refusal, limits};

/// What an event costs besides its text, so that a piece of tiny ones is small too.
const EVENT_BYTES: usize = 64;

#[derive(Default)]
pub struct Pieces {
    pub pieces: Vec<Frames>,
    /// The frames that are longer than the config allows, by number.
    pub skipped: Vec<u64>,
}

pub struct Cutter {
    pub is_json: bool,
    /// The bytes that the request's fields add to each event.
    pub added_bytes: usize,
}

impl Cutter {
    pub fn cut(&self, mut framer: Framer, mut body: BytesMut) -> Result<Pieces, Refusal> {
        let (mut all, mut count) = (Pieces::default(), 0);
        let malformed = |error: &dyn std::error::Error| Refusal::Malformed {
            place: "the body".into(),
            problem: format!("not readable: {error}"),
        };
        while let Some(found) = framer.split(&mut body, true).map_err(|error| malformed(&error))? {
            count += found.frames.len() + found.oversized.len();
            if count > limits::EVENTS {
                return Err(Refusal::TOO_MANY_EVENTS);
            }
            if framer.limit() == FrameLimit::Default && !found.oversized.is_empty() {
                let limit = framer.limit().bytes();
                return Err(Refusal::TooLarge { limit, unit: "bytes in one line" });
            }
            all.skipped.extend(&found.oversized);
            self.divide(&found, &mut all.pieces)?;
        }
        Ok(all)
    }

    fn divide(&self, found: &Frames, pieces: &mut Vec<Frames>) -> Result<(), Refusal> {
        let (mut first, mut weight) = (0, 0);
        for (index, frame) in found.frames.iter().enumerate() {
            let text = &found.bytes[frame.range.clone()];
            let own = self.weight(text);
            if weight + own > limits::PIECE_BYTES {
                pieces.extend(part(&found.bytes, &found.frames[first..index]));
                (first, weight) = (index, 0);
            }
            weight += own;
            if self.is_json && own > limits::PIECE_BYTES {
                let runs = self.runs(text)?;
                if runs.len() > 1 {
                    pieces.extend(runs.into_iter().map(|run| array(text, run, frame.number)));
                    (first, weight) = (index + 1, 0);
                }
            }
        }
        pieces.extend(part(&found.bytes, &found.frames[first..]));
        Ok(())
    }

    /// At least what a frame's events cost.
    fn weight(&self, text: &[u8]) -> usize {
        let may_be_array = self.is_json && text.first() != Some(&b'{');
        let events = if may_be_array { memchr::memchr_iter(b'{', text).count().max(1) } else { 1 };
        text.len() + events * (EVENT_BYTES + self.added_bytes)
    }

    /// Divides a JSON array between its objects, and refuses an event with too many values. It
    /// follows only strings and brackets: the decoder finds whatever else is wrong.
    fn runs(&self, text: &[u8]) -> Result<Vec<Range<usize>>, Refusal> {
        let bare = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        let is_array = bare.trim_ascii_start().starts_with(b"[");
        let (mut runs, mut start, mut events, mut all_events) = (Vec::new(), 0, 0, 0);
        let (mut depth, mut values, mut at) = (0_usize, 0, 0);
        while let Some(&byte) = text.get(at) {
            match byte {
                b'"' => at = end_of_string(text, at + 1),
                b'[' => (depth, values) = (depth + 1, values + 1),
                b'{' => (depth, values) = (depth + 1, values + limits::OBJECT_WEIGHT),
                b']' | b'}' => depth = depth.saturating_sub(1),
                b',' if is_array && depth == 1 && is_between_objects(text, at) => {
                    (values, events, all_events) = (0, events + 1, all_events + 1);
                    if at - start + events * (EVENT_BYTES + self.added_bytes) > limits::PIECE_BYTES
                    {
                        runs.push(start..at);
                        (start, events) = (at + 1, 0);
                    }
                }
                b',' => values += 1,
                _ => {}
            }
            if values > limits::VALUES {
                return Err(Refusal::TOO_MANY_VALUES);
            }
            if all_events > limits::EVENTS {
                return Err(Refusal::TOO_MANY_EVENTS);
            }
            at += 1;
        }
        runs.push(start..text.len());
        Ok(runs)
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use vector_gcp_core::{
        LogSchema, SourceFields,
        decode::{Decoder, DecodingCodec},
    };

    use super::*;

    /// Each event with its line, unless the body is refused.
    fn events(body: &str, added_bytes: usize) -> Option<Vec<(u64, vrl::value::Value)>> {
        let framer = Framer::new(b"\n", FrameLimit::Default);
        let cut = Cutter { is_json: true, added_bytes }.cut(framer, body.into()).ok()?;
        let decoder = Decoder::new(&DecodingCodec::Json.into(), &LogSchema::default());
        let mut all = Vec::new();
        for piece in &cut.pieces {
            let decoded = decoder.decode(piece, &SourceFields::default());
            decoded.errors.is_empty().then_some(())?;
            let values = decoded.events.iter().map(|event| event.value().into_owned());
            all.extend(decoded.lines.into_iter().zip(values));
        }
        Some(all)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 3000,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn where_a_body_is_cut_changes_nothing(
            body in r#"(\[(\{\}|\{"a":"\},\{\\""\}|\{"b":\[\{\},\{\}\]\})(, ?(\{\}|\{"c":"\\\\"\})){0,4}[\],"{}1]?\]\n?){1,3}"#
        ) {
            prop_assert_eq!(events(&body, limits::PIECE_BYTES), events(&body, 0));
        }
    }

    #[test]
    fn a_large_array_becomes_several_pieces() {
        let body = format!("[{}{{}}]", r#"{"a":1},"#.repeat(50_000));
        let framer = Framer::new(b"", FrameLimit::Default);
        let cut = Cutter { is_json: true, added_bytes: 0 }.cut(framer, body[..].into()).unwrap();
        assert_eq!(cut.pieces.len(), 7);
    }
}
