//! Cuts a body into pieces, and holds it to the limits on a request.

use bytes::BytesMut;
use vector_gcp_codec::decode::{FrameLimit, Framer, Frames};

use crate::{
    server::{Refusal, limits},
    sources::pieces::{Census, Cutter},
};

#[derive(Default)]
pub struct Pieces {
    pub pieces: Vec<Frames>,
    /// The frames that are longer than the config allows, by number.
    pub skipped: Vec<u64>,
}

impl Pieces {
    pub fn cut(cutter: &Cutter, mut framer: Framer, mut body: BytesMut) -> Result<Self, Refusal> {
        let (mut all, mut count) = (Self::default(), 0);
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
            all.pieces.extend(cutter.divide(&found, admit)?);
        }
        Ok(all)
    }
}

fn admit(Census { events, values }: Census) -> Result<(), Refusal> {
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
    use vector_gcp_codec::decode::{Decoder, DecodingCodec};
    use vector_gcp_event::{LogSchema, SourceFields};

    use super::*;

    /// Each event with its line, unless the body is refused.
    fn events(body: &str, added_bytes: usize) -> Option<Vec<(u64, vrl::value::Value)>> {
        let framer = Framer::new(b"\n", FrameLimit::Default);
        let cut = Pieces::cut(&Cutter { is_json: true, added_bytes }, framer, body.into()).ok()?;
        let decoder = Decoder::new(&DecodingCodec::Json.into(), &LogSchema::default());
        let mut all = Vec::new();
        for piece in &cut.pieces {
            let decoded = decoder.decode(piece, &SourceFields::default());
            decoded.errors.is_empty().then_some(())?;
            all.extend(decoded.events.iter().map(|event| {
                (piece.first_line() + u64::from(event.position().line), event.value().into_owned())
            }));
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
        let cutter = Cutter { is_json: true, added_bytes: 0 };
        let cut = Pieces::cut(&cutter, framer, body[..].into()).unwrap();
        assert_eq!(cut.pieces.len(), 7);
    }
}
