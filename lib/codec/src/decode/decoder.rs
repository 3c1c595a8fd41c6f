//! Turns frames into events.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Deserialize;
use snafu::{Snafu, ensure};
use vector_gcp_event::{
    Event, FieldPath, JsonError, JsonLogs, LineLogs, LogSchema, Position, SourceFields,
};
use vrl::value::value::simdutf_bytes_utf8_lossy;

use super::{Frames, WideTextError, without_bom};

/// How a frame becomes events.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DecodingConfig {
    /// `bytes` puts a frame in `message`; `json` reads an object, or an array of objects.
    #[schemars(extend("default" = "bytes"))]
    codec: DecodingCodec,
    json: JsonOptions,
}

/// The formats that sources read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DecodingCodec {
    /// The frame is the event's message.
    #[default]
    Bytes,
    /// The frame is an object, or an array of objects.
    Json,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct JsonOptions {
    /// Replace bytes that are not UTF-8 with U+FFFD instead of refusing the frame.
    lossy: bool,
}

impl Default for JsonOptions {
    fn default() -> Self {
        Self { lossy: true }
    }
}

impl From<DecodingCodec> for DecodingConfig {
    fn from(codec: DecodingCodec) -> Self {
        Self { codec, ..Self::default() }
    }
}

/// Why a frame gave no events.
#[derive(Debug, Snafu)]
pub enum DecodeError {
    /// It is not UTF-8.
    #[snafu(display("not UTF-8, and `decoding.json.lossy` is off"))]
    NotUtf8,
    /// It is UTF-16.
    #[snafu(transparent)]
    Wide {
        /// The remedy.
        source: WideTextError,
    },
    /// It is not JSON objects.
    #[snafu(transparent)]
    Json {
        /// What it is instead.
        source: JsonError,
    },
}

/// The events of some frames.
#[derive(Debug, Default)]
pub struct Decoded {
    /// The events, whose [`Position`]s count from 0 and from [`Frames::first_line`].
    pub events: Vec<Event>,
    /// The frames that could not be read, by number.
    pub errors: Vec<(u64, DecodeError)>,
}

/// Turns frames into events.
#[derive(Clone, Debug)]
pub struct Decoder {
    config: DecodingConfig,
    message_key: FieldPath,
}

impl Decoder {
    /// A decoder that names fields as `schema` does.
    pub fn new(config: &DecodingConfig, schema: &LogSchema) -> Self {
        Self { config: config.clone(), message_key: schema.message_key.clone() }
    }

    /// The format that it reads.
    pub fn codec(&self) -> DecodingCodec {
        self.config.codec
    }

    /// Decodes every frame and adds `fields` to its events.
    pub fn decode(&self, frames: &Frames, fields: &SourceFields) -> Decoded {
        match self.config.codec {
            DecodingCodec::Bytes => self.decode_lines(frames, fields),
            DecodingCodec::Json => self.decode_json(frames, fields),
        }
    }

    fn decode_lines(&self, frames: &Frames, fields: &SourceFields) -> Decoded {
        let logs = LineLogs::new(&frames.bytes, &self.message_key, fields);
        let events = frames.frames.iter().enumerate().map(|(index, frame)| {
            logs.log(frame.range.clone())
                .at(Position { index: index as u32, line: frames.line_of(frame) })
        });
        Decoded { events: events.collect(), errors: Vec::new() }
    }

    fn decode_json(&self, frames: &Frames, fields: &SourceFields) -> Decoded {
        let mut logs = JsonLogs::new(fields, frames.bytes.len());
        let (mut lines, mut errors) = (Vec::with_capacity(frames.frames.len()), Vec::new());
        for frame in &frames.frames {
            let text = self.text(&frames.bytes[frame.range.clone()]);
            match text.and_then(|text| Ok(logs.push(&text)?)) {
                Ok(count) => lines.extend(std::iter::repeat_n(frames.line_of(frame), count)),
                Err(error) => errors.push((frame.number, error)),
            }
        }
        let events = logs.finish().zip(lines).enumerate();
        let events =
            events.map(|(index, (log, line))| log.at(Position { index: index as u32, line }));
        Decoded { events: events.collect(), errors }
    }

    fn text<'a>(&self, frame: &'a [u8]) -> Result<Cow<'a, str>, DecodeError> {
        let text = simdutf_bytes_utf8_lossy(without_bom(frame)?);
        ensure!(self.config.json.lossy || matches!(text, Cow::Borrowed(_)), NotUtf8Snafu);
        Ok(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::decode::{FrameLimit, Framer};

    fn decode(delimiter: &[u8], input: &[u8]) -> Decoded {
        let mut framer = Framer::new(delimiter, FrameLimit::Default);
        let frames = framer.split(&mut input.into(), true).unwrap().unwrap();
        Decoder::new(&DecodingCodec::Json.into(), &LogSchema::default())
            .decode(&frames, &SourceFields::default())
    }

    #[test]
    fn positions_count_events_and_lines_from_the_first_frame() {
        let decoded = decode(b"\n", b"\n[{},{}]\n\nbad\n{}");
        let positions = decoded.events.iter().map(Event::position).map(|at| (at.index, at.line));
        assert_eq!(positions.collect::<Vec<_>>(), [(0, 0), (1, 0), (2, 3)]);
        assert_eq!(decoded.errors[0].0, 4);
    }

    #[test]
    fn files_joined_with_their_byte_order_marks_are_read() {
        assert_eq!(decode(b"\n", "\u{feff}{}\r\n\u{feff}{}".as_bytes()).events.len(), 2);
    }

    #[test]
    fn a_whole_document_in_utf_16_is_refused_by_name() {
        assert!(decode(b"", b"\xff\xfe{\0}\0").errors[0].1.to_string().contains("UTF-16"));
    }
}
