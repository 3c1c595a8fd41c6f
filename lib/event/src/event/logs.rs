//! Makes the logs of one batch from the bytes that a source read.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;
use snafu::{ResultExt, Snafu, ensure};
use vrl::value::Value;

use super::{
    Event, EventKind, SourceFields, empty_object,
    lazy::{Chunk, FlatFields, Layout, Lazy, LineKey},
};
use crate::{FieldPath, json::Objects};

/// Makes logs whose message is a part of one text.
#[derive(Debug)]
pub struct LineLogs<'a> {
    text: &'a Bytes,
    message_key: &'a FieldPath,
    fields: &'a SourceFields,
    /// Absent if a field lies below the top level.
    chunk: Option<Arc<Chunk>>,
}

impl<'a> LineLogs<'a> {
    /// Each log will have its part of `text` at `message_key`, and `fields`.
    pub fn new(text: &'a Bytes, message_key: &'a FieldPath, fields: &'a SourceFields) -> Self {
        let chunk = message_key.top_level().zip(FlatFields::new(fields)).map(|(key, fields)| {
            Arc::new(Chunk { text: text.clone(), layout: Layout::Lines(LineKey::new(key)), fields })
        });
        Self { text, message_key, fields, chunk }
    }

    /// The log of this part of the text.
    #[inline]
    pub fn log(&self, range: Range<usize>) -> Event {
        if let Some(chunk) = &self.chunk {
            return Event::lazy(Lazy::new(chunk, range));
        }
        let mut value = empty_object();
        value.insert(&**self.message_key, Value::Bytes(self.text.slice(range)));
        tree(value, self.fields)
    }
}

/// Why a text gave no logs.
#[derive(Debug, Snafu)]
pub enum JsonError {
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

/// Makes logs of JSON objects.
#[derive(Debug)]
pub struct JsonLogs<'a> {
    fields: &'a SourceFields,
    /// Absent if a field lies below the top level.
    flat: Option<FlatFields>,
    objects: Objects,
    pending: Vec<Pending>,
}

/// A log whose chunk is still being written.
#[derive(Debug)]
enum Pending {
    Lazy(Range<usize>),
    Tree(Value),
}

impl<'a> JsonLogs<'a> {
    /// Each log will have `fields`. There is room for about `bytes` of JSON.
    pub fn new(fields: &'a SourceFields, bytes: usize) -> Self {
        let objects = Objects { text: Vec::with_capacity(bytes), ..Objects::default() };
        Self { fields, flat: FlatFields::new(fields), objects, pending: Vec::new() }
    }

    /// Reads an object, an array of objects or blank text, and says how many logs that made.
    pub fn push(&mut self, json: &str) -> Result<usize, JsonError> {
        let before = self.pending.len();
        if self.flat.is_some() && self.objects.push(json) {
            self.pending.extend(self.objects.ranges.drain(..).map(Pending::Lazy));
        } else if !json.trim_ascii().is_empty() {
            self.pending.extend(parse_trees(json)?.into_iter().map(Pending::Tree));
        }
        Ok(self.pending.len() - before)
    }

    /// The logs, in the order in which they were read.
    pub fn finish(self) -> impl ExactSizeIterator<Item = Event> {
        let Self { fields, flat, objects, pending } = self;
        let chunk = Chunk::of_objects(objects, flat.unwrap_or_default());
        pending.into_iter().map(move |log| match log {
            Pending::Lazy(range) => Event::lazy(Lazy::new(&chunk, range)),
            Pending::Tree(value) => tree(value, fields),
        })
    }
}

impl Event {
    /// This log with the object in `json` for all its fields, as VRL's `parse_json` reads it. There
    /// is none unless the object can be kept as bytes, which says nothing of its being valid.
    pub fn with_json(&self, json: &str) -> Option<Self> {
        let mut objects = Objects::for_one(json.len());
        let is_object = self.kind() == EventKind::Log && json.trim_ascii_start().starts_with('{');
        if !is_object || !objects.push(json) || objects.has_wide_integer {
            return None;
        }
        let range = 0..objects.members.len();
        let mut log =
            Self::lazy(Lazy::new(&Chunk::of_objects(objects, FlatFields::default()), range));
        if let Some(metadata) = self.stored_metadata() {
            log.set_metadata(metadata.clone());
        }
        Some(log.at(self.position()))
    }
}

fn parse_trees(text: &str) -> Result<Vec<Value>, JsonError> {
    let trees =
        match Value::from(serde_json::from_str::<serde_json::Value>(text).context(SyntaxSnafu)?) {
            Value::Array(items) => items,
            root => vec![root],
        };
    ensure!(trees.iter().all(Value::is_object), NotObjectSnafu);
    Ok(trees)
}

fn tree(mut value: Value, fields: &SourceFields) -> Event {
    fields.apply(&mut value);
    Event::log(value)
}
