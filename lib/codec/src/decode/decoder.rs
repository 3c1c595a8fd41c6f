//! Turns frames into events.

use std::borrow::Cow;

use chrono::Utc;
use schemars::JsonSchema;
use serde::Deserialize;
use snafu::{Snafu, ensure};
use vector_gcp_event::{
    Event, FieldLogs, JsonError, JsonLogs, LineLogs, LogSchema, OptionalPath, Position,
    SourceFields,
};
use vrl::value::value::simdutf_bytes_utf8_lossy;

use super::{
    Frame, Frames, WideTextError,
    syslog::{self, Keys},
    without_bom,
};

/// How a frame becomes events.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DecodingConfig {
    /// `bytes` puts a frame in `message`; `json` reads an object, or an array of objects; `syslog`
    /// reads RFC 3164 and RFC 5424.
    #[schemars(extend("default" = "bytes"))]
    codec: DecodingCodec,
    json: TextOptions,
    syslog: TextOptions,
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
    /// The frame is a syslog message. One that is not is kept as the event's message.
    Syslog,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct TextOptions {
    /// Replace bytes that are not UTF-8 with U+FFFD instead of refusing the frame.
    lossy: bool,
}

impl Default for TextOptions {
    fn default() -> Self {
        Self { lossy: true }
    }
}

impl From<DecodingCodec> for DecodingConfig {
    fn from(codec: DecodingCodec) -> Self {
        Self { codec, ..Self::default() }
    }
}

/// Why a frame could not be read.
#[derive(Debug, Snafu)]
pub enum DecodeError {
    /// It is not UTF-8.
    #[snafu(display("not UTF-8, and the codec's `lossy` is off"))]
    NotUtf8,
    /// It is not syslog.
    #[snafu(display("not a syslog message"))]
    NotSyslog,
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
    /// The frames that could not be read and gave no event, by number.
    pub errors: Vec<(u64, DecodeError)>,
    /// Those that could not be read and were kept as messages.
    pub unparsed: Vec<(u64, DecodeError)>,
}

/// Turns frames into events.
#[derive(Clone, Debug)]
pub struct Decoder {
    config: DecodingConfig,
    keys: Keys,
    keeps_unparsed: bool,
}

impl Decoder {
    /// A decoder that names fields as `schema` does.
    pub fn new(config: &DecodingConfig, schema: &LogSchema) -> Self {
        let (message, timestamp) = (schema.message_key.clone(), schema.timestamp_key.clone());
        let keys = Keys { message, timestamp, host: OptionalPath::default() };
        Self { config: config.clone(), keys, keeps_unparsed: config.codec == DecodingCodec::Syslog }
    }

    /// Makes a frame that cannot be read an event's message, for input that cannot be had again.
    pub fn keeping_unparsed(self) -> Self {
        Self { keeps_unparsed: true, ..self }
    }

    /// Copies a syslog message's `hostname` to `host`.
    pub fn with_host_key(self, host: OptionalPath) -> Self {
        Self { keys: Keys { host, ..self.keys }, ..self }
    }

    /// The format that it reads.
    pub fn codec(&self) -> DecodingCodec {
        self.config.codec
    }

    /// Decodes every frame and adds `fields` to its events.
    pub fn decode(&self, frames: &Frames, fields: &SourceFields) -> Decoded {
        let mut decoded = match self.config.codec {
            DecodingCodec::Bytes => {
                let events = placed(self.messages(frames, frames.frames.iter(), fields));
                Decoded { events, ..Decoded::default() }
            }
            DecodingCodec::Json => {
                let mut logs = JsonLogs::new(fields, frames.bytes.len());
                let read = self.config.json.read(frames, |text| Ok(logs.push(text)?));
                read.with(logs.finish())
            }
            DecodingCodec::Syslog => {
                let (mut logs, now) = (FieldLogs::new(fields, 2 * frames.bytes.len()), Utc::now());
                let read = self.config.syslog.read(frames, |text| {
                    ensure!(syslog::push(text, &self.keys, now, &mut logs), NotSyslogSnafu);
                    Ok(1)
                });
                read.with(logs.finish())
            }
        };
        if self.keeps_unparsed && !decoded.errors.is_empty() {
            decoded = self.keep_unparsed(decoded, frames, fields);
        }
        decoded
    }

    /// A log for each of `chosen`, with its line.
    fn messages<'a>(
        &'a self,
        frames: &'a Frames,
        chosen: impl Iterator<Item = &'a Frame>,
        fields: &'a SourceFields,
    ) -> impl Iterator<Item = (Event, u32)> {
        let logs = LineLogs::new(&frames.bytes, &self.keys.message, fields);
        chosen.map(move |frame| (logs.log(frame.range.clone()), frames.line_of(frame)))
    }

    fn keep_unparsed(&self, decoded: Decoded, frames: &Frames, fields: &SourceFields) -> Decoded {
        let Decoded { events, errors: unparsed, .. } = decoded;
        let is_unparsed =
            |frame: &&Frame| unparsed.binary_search_by_key(&frame.number, |it| it.0).is_ok();
        let kept = self.messages(frames, frames.frames.iter().filter(is_unparsed), fields);
        let parsed = events.into_iter().map(|event| (event.position().line, event));
        let mut all: Vec<_> = parsed.map(|(line, event)| (event, line)).chain(kept).collect();
        all.sort_by_key(|(_, line)| *line);
        Decoded { events: placed(all.into_iter()), errors: Vec::new(), unparsed }
    }
}

/// What frames of text have given, but for the logs themselves.
struct Outcomes {
    /// The line of each log.
    lines: Vec<u32>,
    errors: Vec<(u64, DecodeError)>,
}

impl Outcomes {
    fn with(self, logs: impl Iterator<Item = Event>) -> Decoded {
        Decoded { events: placed(logs.zip(self.lines)), errors: self.errors, unparsed: Vec::new() }
    }
}

fn placed(logs: impl Iterator<Item = (Event, u32)>) -> Vec<Event> {
    let place =
        |(index, (log, line)): (_, (Event, _))| log.at(Position { index: index as u32, line });
    logs.enumerate().map(place).collect()
}

impl TextOptions {
    /// Gives each frame to `push`, which says how many logs it made.
    fn read(
        &self,
        frames: &Frames,
        mut push: impl FnMut(&str) -> Result<usize, DecodeError>,
    ) -> Outcomes {
        let (mut lines, mut errors) = (Vec::with_capacity(frames.frames.len()), Vec::new());
        for frame in &frames.frames {
            match self.text(&frames.bytes[frame.range.clone()]).and_then(|text| push(&text)) {
                Ok(count) => lines.extend(std::iter::repeat_n(frames.line_of(frame), count)),
                Err(error) => errors.push((frame.number, error)),
            }
        }
        Outcomes { lines, errors }
    }

    fn text<'a>(&self, frame: &'a [u8]) -> Result<Cow<'a, str>, DecodeError> {
        let text = simdutf_bytes_utf8_lossy(without_bom(frame)?);
        ensure!(self.lossy || matches!(text, Cow::Borrowed(_)), NotUtf8Snafu);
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
    fn a_frame_that_does_not_parse_can_keep_its_place_as_a_message() {
        let frames = ["[{},{}]", "bad", "{}"].map(String::from).into_iter().collect();
        let decoder = Decoder::new(&DecodingCodec::Json.into(), &LogSchema::default());
        let decoded = decoder.keeping_unparsed().decode(&frames, &SourceFields::default());
        let positions = decoded.events.iter().map(Event::position).map(|at| (at.index, at.line));
        assert_eq!(positions.collect::<Vec<_>>(), [(0, 0), (1, 0), (2, 1), (3, 2)]);
        assert_eq!(*decoded.events[2].value(), vrl::value!({"message": "bad"}));
        assert_eq!((decoded.errors.len(), decoded.unparsed[0].0), (0, 2));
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
