//! Logs that are views into a buffer shared by their batch.
//!
//! Such a log is a sorted list of its own top-level members, merged on demand with the sorted
//! fields of its source. That is enough to look up a field and to write JSON without a tree.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use bytes::Bytes;
use vrl::{
    path::OwnedSegment,
    value::{KeyString, ObjectMap, Value},
};

use super::{Field, SourceFields};
use crate::json::{self, Member};

/// What the logs of one batch share.
#[derive(Debug)]
pub(crate) struct Chunk {
    pub text: Bytes,
    pub layout: Layout,
    pub fields: FlatFields,
}

#[derive(Debug)]
pub(crate) enum Layout {
    /// A log is a range of `text`, which is its one field.
    Lines(LineKey),
    /// A log is a range of these members, which lie in `text`.
    Objects(Vec<Member>),
}

#[derive(Debug)]
pub(crate) struct LineKey {
    name: KeyString,
    /// `"name":`
    json: Vec<u8>,
}

impl LineKey {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), json: json_key(name) }
    }
}

fn json_key(name: &str) -> Vec<u8> {
    let mut json = Vec::new();
    json::write_str(name.as_bytes(), &mut json);
    json.push(b':');
    json
}

/// [`SourceFields`] that are all top-level, sorted by name.
#[derive(Debug, Default)]
pub(crate) struct FlatFields(Vec<FlatField>);

#[derive(Debug)]
struct FlatField {
    name: KeyString,
    value: Value,
    /// `"name":value,`
    json: Vec<u8>,
    overwrites: bool,
}

impl FlatFields {
    pub fn new(fields: &SourceFields) -> Option<Self> {
        let mut by_name = BTreeMap::new();
        for field in &fields.0 {
            let name = field.path.top_level()?;
            if field.overwrites || !by_name.contains_key(name) {
                let mut json = json_key(name);
                json::write_value(&field.value, &mut json);
                json.push(b',');
                let (value, overwrites) = (field.value.clone(), field.overwrites);
                by_name.insert(name, FlatField { name: name.into(), value, json, overwrites });
            }
        }
        Some(Self(by_name.into_values().collect()))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Lazy {
    pub chunk: Arc<Chunk>,
    pub range: Range<usize>,
}

/// A top-level field, wherever it is kept.
#[derive(Clone, Copy)]
enum Entry<'a> {
    Line(&'a LineKey),
    Member(&'a Member),
    Source(&'a FlatField),
}

impl Lazy {
    /// The value at `rest` within the top-level field `name`.
    pub fn get(&self, name: &str, rest: &[OwnedSegment]) -> Option<Field<'_>> {
        let text = &self.chunk.text;
        let own = match &self.chunk.layout {
            Layout::Lines(key) => (key.name.as_str() == name).then_some(Entry::Line(key)),
            Layout::Objects(members) => members[self.range.clone()]
                .iter()
                .find(|member| member.key(text) == name.as_bytes())
                .map(Entry::Member),
        };
        let added = self.chunk.fields.0.iter().find(|field| field.name.as_str() == name);
        let entry = added.filter(|field| field.overwrites || own.is_none()).map(Entry::Source);
        let field = self.field(entry.or(own)?);
        if rest.is_empty() {
            return Some(field);
        }
        field.into_value().remove(rest, false).map(Field::from)
    }

    pub fn to_value(&self) -> Value {
        let mut object = ObjectMap::new();
        self.for_each(|name, entry| {
            object.insert(String::from_utf8_lossy(name).into(), self.field(entry).into_value());
        });
        Value::Object(object)
    }

    /// Appends the top-level fields that `keep` accepts, as a JSON object.
    pub fn write_json(&self, keep: impl Fn(&[u8]) -> bool, out: &mut Vec<u8>) {
        let text = &self.chunk.text;
        out.push(b'{');
        self.for_each(|name, entry| match entry {
            _ if !keep(name) => {}
            Entry::Line(key) => {
                out.extend_from_slice(&key.json);
                json::write_lossy_str(&text[self.range.clone()], out);
                out.push(b',');
            }
            Entry::Member(member) => out.extend_from_slice(member.json(text)),
            Entry::Source(field) => out.extend_from_slice(&field.json),
        });
        json::close(b'}', out);
    }

    pub fn estimated_size(&self) -> usize {
        let mut size = 1;
        self.for_each(|_, entry| {
            size += match entry {
                Entry::Line(key) => key.json.len() + self.range.len() + 3,
                Entry::Member(member) => member.json(&self.chunk.text).len(),
                Entry::Source(field) => field.json.len(),
            }
        });
        size
    }

    fn field<'a>(&'a self, entry: Entry<'a>) -> Field<'a> {
        let text = &self.chunk.text;
        match entry {
            Entry::Line(_) => Field::text(&text[self.range.clone()], text),
            Entry::Member(member) => match member.value(text) {
                [b'"', plain @ .., b'"'] if !plain.contains(&b'\\') => Field::text(plain, text),
                value => json::read(value, text).into(),
            },
            Entry::Source(field) => Field::from(&field.value),
        }
    }

    /// Visits the top-level fields in the byte order of their names.
    fn for_each<'a>(&'a self, mut visit: impl FnMut(&[u8], Entry<'a>)) {
        let mut added = self.chunk.fields.0.iter().peekable();
        let mut merge = |name: &[u8], own| {
            while let Some(field) = added.next_if(|field| field.name.as_bytes() < name) {
                visit(field.name.as_bytes(), Entry::Source(field));
            }
            match added.next_if(|field| field.name.as_bytes() == name) {
                Some(field) if field.overwrites => visit(name, Entry::Source(field)),
                _ => visit(name, own),
            }
        };
        match &self.chunk.layout {
            Layout::Lines(key) => merge(key.name.as_bytes(), Entry::Line(key)),
            Layout::Objects(members) => members[self.range.clone()]
                .iter()
                .for_each(|member| merge(member.key(&self.chunk.text), Entry::Member(member))),
        }
        added.for_each(|field| visit(field.name.as_bytes(), Entry::Source(field)));
    }
}
