//! Turns frames into events.

use std::{borrow::Cow, ops::Range, sync::Arc};

use schemars::JsonSchema;
use serde::Deserialize;
use snafu::{ResultExt, Snafu, ensure};
use vrl::value::{ObjectMap, Value, value::simdutf_bytes_utf8_lossy};

use super::Frames;
use crate::{
    Event, FieldPath, LogSchema, SourceFields,
    event::lazy::{Chunk, FlatFields, Layout, Lazy, LineKey},
    json::Objects,
};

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
    /// It is not JSON.
    #[snafu(display("not valid JSON: {source}"))]
    Syntax {
        /// The parser's account.
        source: serde_json::Error,
    },
    /// It is JSON, but not made of objects.
    #[snafu(display("not a JSON object or an array of objects"))]
    NotObject,
}

/// The events of some frames.
#[derive(Debug, Default)]
pub struct Decoded {
    /// The events, whose positions count from 0.
    pub events: Vec<Event>,
    /// The frame number of the event at each position.
    pub lines: Vec<u64>,
    /// The frames that could not be read, by number.
    pub errors: Vec<(u64, DecodeError)>,
}

/// Turns frames into events.
#[derive(Clone, Debug)]
pub struct Decoder {
    config: DecodingConfig,
    message_key: FieldPath,
}

/// An event whose chunk is still being written.
enum Pending {
    Lazy(Range<usize>),
    Tree(Value),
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
        let chunk =
            self.message_key.top_level().zip(FlatFields::new(fields)).map(|(key, fields)| {
                Arc::new(Chunk {
                    text: frames.bytes.clone(),
                    layout: Layout::Lines(LineKey::new(key)),
                    fields,
                })
            });
        let events = frames.frames.iter().enumerate().map(|(position, frame)| {
            let (range, position) = (frame.range.clone(), position as u32);
            if let Some(chunk) = &chunk {
                return Event::lazy(Lazy { chunk: Arc::clone(chunk), range }, position);
            }
            let mut value = Value::Object(ObjectMap::new());
            value.insert(&*self.message_key, Value::Bytes(frames.bytes.slice(range)));
            tree(value, fields, position)
        });
        let lines = frames.frames.iter().map(|frame| frame.number).collect();
        Decoded { events: events.collect(), lines, errors: Vec::new() }
    }

    fn decode_json(&self, frames: &Frames, fields: &SourceFields) -> Decoded {
        let flat = FlatFields::new(fields);
        let mut decoded = Decoded::default();
        let mut pending = Vec::with_capacity(frames.frames.len());
        let mut objects =
            Objects { text: Vec::with_capacity(frames.bytes.len()), ..Objects::default() };
        for frame in &frames.frames {
            let outcome = self.text(&frames.bytes[frame.range.clone()]).and_then(|text| {
                let text = text.trim_start_matches('\u{feff}');
                if flat.is_some() && objects.push(text) {
                    pending.extend(objects.ranges.drain(..).map(Pending::Lazy));
                } else if !text.trim_ascii().is_empty() {
                    pending.extend(parse_trees(text)?.into_iter().map(Pending::Tree));
                }
                Ok(())
            });
            decoded.errors.extend(outcome.err().map(|error| (frame.number, error)));
            decoded.lines.resize(pending.len(), frame.number);
        }

        let (text, layout) = (objects.text.into(), Layout::Objects(objects.members));
        let chunk = Arc::new(Chunk { text, layout, fields: flat.unwrap_or_default() });
        let events = pending.into_iter().enumerate().map(|(position, event)| match event {
            Pending::Lazy(range) => {
                Event::lazy(Lazy { chunk: Arc::clone(&chunk), range }, position as u32)
            }
            Pending::Tree(value) => tree(value, fields, position as u32),
        });
        decoded.events = events.collect();
        decoded
    }

    fn text<'a>(&self, frame: &'a [u8]) -> Result<Cow<'a, str>, DecodeError> {
        let text = simdutf_bytes_utf8_lossy(frame);
        ensure!(self.config.json.lossy || matches!(text, Cow::Borrowed(_)), NotUtf8Snafu);
        Ok(text)
    }
}

fn parse_trees(text: &str) -> Result<Vec<Value>, DecodeError> {
    let trees =
        match Value::from(serde_json::from_str::<serde_json::Value>(text).context(SyntaxSnafu)?) {
            Value::Array(items) => items,
            root => vec![root],
        };
    ensure!(trees.iter().all(Value::is_object), NotObjectSnafu);
    Ok(trees)
}

fn tree(mut value: Value, fields: &SourceFields, position: u32) -> Event {
    fields.apply(&mut value);
    Event::log(value, position)
}
