//! Cuts a request's body into frames and pieces, and holds it to the limits on a request.

use bytes::{Bytes, BytesMut};
use vector_gcp_codec::decode::{Decoder, DecodingCodec, FrameLimit, Framer, Frames};
use vector_gcp_component::Meter;
use vector_gcp_event::{Event, Position, SourceFields};
use vector_gcp_net::http::{Refusal, limits};

use crate::pieces::{Contents, Cutter, moved};

/// Frames and decodes whole bodies, which give all their events or none.
#[derive(Clone)]
pub struct BodyDecoder {
    /// At the start of a stream.
    pub framer: Framer,
    /// Reads each frame.
    pub decoder: Decoder,
}

impl BodyDecoder {
    /// The pieces of a body whose events each get `added_bytes` of fields; `None` if it is blank.
    pub fn cut(
        &self,
        mut body: BytesMut,
        added_bytes: usize,
        meter: &Meter,
    ) -> Result<Option<Vec<Frames>>, Refusal> {
        let (mut framer, cutter) = (self.framer.clone(), Cutter::new(&self.decoder, added_bytes));
        let (mut pieces, mut skipped, mut count) = (Vec::new(), Vec::<u64>::new(), 0);
        let malformed = |error: &dyn std::error::Error| Refusal::Malformed {
            place: "the body".into(),
            problem: format!("not readable: {error}"),
        };
        let limit = framer.limit().bytes();
        while let Some(found) = framer.split(&mut body, true).map_err(|error| malformed(&error))? {
            count += found.frames.len() + found.oversized.len();
            if count > limits::EVENTS {
                return Err(Refusal::TOO_MANY_EVENTS);
            }
            if framer.limit() == FrameLimit::Default && !found.oversized.is_empty() {
                return Err(Refusal::TooLarge { limit, unit: "bytes in one line" });
            }
            skipped.extend(&found.oversized);
            pieces.extend(cutter.divide(found, admit)?);
        }
        framer.finish(&body).map_err(|error| malformed(&error))?;
        if let (count, Some(first)) = (skipped.len(), skipped.first()) {
            tracing::warn!(
                "skipped {count} of a request's lines, from line {first}, as longer than the `max_length` of {limit} bytes"
            );
            meter.discard(count, true);
        }
        Ok((count > 0).then_some(pieces))
    }

    /// A piece that gives one event, which has nothing but its source's fields.
    pub fn blank(&self) -> Frames {
        let is_json = self.decoder.codec() == DecodingCodec::Json;
        Frames::whole(Bytes::from_static(if is_json { b"{}" } else { b"" }))
    }

    /// A piece's events, with their line numbers in their positions.
    pub fn decode(&self, piece: &Frames, fields: &SourceFields) -> Result<Vec<Event>, Refusal> {
        let decoded = self.decoder.decode(piece, fields);
        if let Some((line, error)) = decoded.errors.first() {
            let (place, problem) = (format!("line {line}"), error.to_string());
            return Err(Refusal::Malformed { place, problem });
        }
        Ok(moved(decoded.events, Position { index: 0, line: piece.first_line() as u32 }))
    }
}

fn admit(Contents { events, values }: Contents) -> Result<(), Refusal> {
    if values > limits::VALUES {
        Err(Refusal::TOO_MANY_VALUES)
    } else if events > limits::EVENTS {
        Err(Refusal::TOO_MANY_EVENTS)
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use vector_gcp_component::Kind;
    use vector_gcp_event::LogSchema;

    use super::*;

    fn json(delimiter: &[u8]) -> (BodyDecoder, Meter) {
        let framer = Framer::new(delimiter, FrameLimit::Default);
        let decoder = Decoder::new(&DecodingCodec::Json.into(), &LogSchema::default());
        (BodyDecoder { framer, decoder }, Meter::new("in", Kind::Source, "test"))
    }

    /// Each event with its line, unless the body is refused.
    fn events(body: &str, added_bytes: usize) -> Option<Vec<(u32, String)>> {
        let ((decoder, meter), mut all) = (json(b"\n"), Vec::new());
        for piece in decoder.cut(body.into(), added_bytes, &meter).ok()?? {
            let events = decoder.decode(&piece, &SourceFields::default()).ok()?;
            all.extend(
                events.iter().map(|event| (event.position().line, event.value().to_string())),
            );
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
        let (decoder, meter) = json(b"");
        assert_eq!(decoder.cut(body[..].into(), 0, &meter).unwrap().unwrap().len(), 7);
    }
}
