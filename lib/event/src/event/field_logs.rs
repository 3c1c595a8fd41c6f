//! Makes the logs of one batch field by field, for input that is neither a line nor JSON.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;
use chrono::{DateTime, Utc};
use vrl::value::Value;

use super::{
    Event, SourceFields,
    lazy::{Chunk, FlatFields, Layout, Lazy},
};
use crate::{
    Capped, FieldPath,
    json::{self, Objects},
};

/// Writes logs as the bytes that they would be in JSON, without a tree. Of two fields with one
/// name, the later wins.
#[derive(Debug)]
pub struct FieldLogs<'a> {
    fields: &'a SourceFields,
    objects: Objects,
    ended: Vec<Draft<'a>>,
    draft: Draft<'a>,
}

#[derive(Debug, Default)]
struct Draft<'a> {
    members: Range<usize>,
    /// JSON has no such type, so it lies over the bytes.
    time: Option<(&'a FieldPath, DateTime<Utc>)>,
    /// The fields that cannot be members, and make the log a tree.
    others: Vec<(FieldPath, Value)>,
}

impl<'a> FieldLogs<'a> {
    /// Each log will have `fields`. There is room for about `bytes` of JSON.
    pub fn new(fields: &'a SourceFields, bytes: usize) -> Self {
        let objects = Objects { text: Vec::with_capacity(bytes), ..Objects::default() };
        Self { fields, objects, ended: Vec::new(), draft: Draft::default() }
    }

    /// Gives the present log a top-level string.
    pub fn text(&mut self, name: &str, text: &str) {
        if !self.objects.add_member(name, |out| json::write_str(text.as_bytes(), out)) {
            self.draft.others.push((FieldPath::field(name), text.into()));
        }
    }

    /// Gives it a string at a path that the config names.
    pub fn text_at(&mut self, path: &FieldPath, text: &str) {
        match path.top_level() {
            Some(name) => self.text(name, text),
            None => self.draft.others.push((path.clone(), text.into())),
        }
    }

    /// Gives it a top-level value, which must be one that JSON can hold.
    pub fn value(&mut self, name: &str, value: Value) {
        let write = |out: &mut _| json::write_value(&value, &mut Capped::unlimited(out));
        if !(has_plain_keys(&value) && self.objects.add_member(name, write)) {
            self.draft.others.push((FieldPath::field(name), value));
        }
    }

    /// Gives it its time, which no other field displaces.
    pub fn time(&mut self, path: &'a FieldPath, time: DateTime<Utc>) {
        self.draft.time = Some((path, time));
    }

    /// Ends the present log and begins the next.
    pub fn end(&mut self) {
        self.objects.sort_from(self.draft.members.start);
        let end = self.objects.members.len();
        self.draft.members.end = end;
        let next = Draft { members: end..end, ..Draft::default() };
        self.ended.push(std::mem::replace(&mut self.draft, next));
    }

    /// The logs that have ended, in order.
    pub fn finish(self) -> impl ExactSizeIterator<Item = Event> {
        let Self { fields, objects, ended, .. } = self;
        let flat = FlatFields::new(fields);
        let (is_flat, text) = (flat.is_some(), Bytes::from(objects.text));
        let layout = Layout::Objects(objects.members);
        let chunk = Arc::new(Chunk { text, layout, fields: flat.unwrap_or_default() });
        ended.into_iter().map(move |Draft { members, time, others }| {
            let mut log = Event::lazy(Lazy::new(&chunk, members));
            if !is_flat || !others.is_empty() {
                let mut value = log.into_parts().0;
                others.into_iter().for_each(|(path, other)| drop(value.insert(&*path, other)));
                fields.apply(&mut value);
                log = Event::log(value);
            }
            time.into_iter().for_each(|(path, time)| log.set(path, time));
            log
        })
    }
}

/// A member can have no key, at any depth, that needs escaping.
fn has_plain_keys(value: &Value) -> bool {
    match value {
        Value::Object(object) => object.iter().all(|(key, value)| {
            json::find_escape(key.as_bytes()).is_none() && has_plain_keys(value)
        }),
        Value::Array(items) => items.iter().all(has_plain_keys),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use vrl::value;

    use super::*;
    use crate::OptionalPath;

    #[test]
    fn a_log_is_the_same_whether_or_not_it_needs_a_tree() {
        let path = |text: &str| FieldPath::try_from(text.to_owned()).unwrap();
        let (at, time) = (path("at"), DateTime::UNIX_EPOCH);
        for (own, added, name) in
            [("m", "h", "q"), ("n.m", "h", "q"), ("m", "n.h", "q"), ("m", "h", "\"")]
        {
            let mut fields = SourceFields::default();
            fields.add(&OptionalPath(Some(path(added))), "peer");
            fields.add(&OptionalPath::field("b"), "unused");
            fields.overwrite(&OptionalPath::field("c"), "forced");
            let mut logs = FieldLogs::new(&fields, 0);
            logs.end();
            logs.text("b", "first");
            logs.text_at(&path(own), "a\n\"b\"");
            logs.value(name, value!({"x": 1}));
            logs.text("c", "own");
            logs.text("b", "last");
            logs.time(&at, time);
            logs.end();

            let mut expected = value!({"b": "last", "c": "forced", "at": time});
            expected.insert(&*path(own), "a\n\"b\"");
            expected.insert(&*path(added), "peer");
            expected.insert(&*FieldPath::field(name), value!({"x": 1}));
            assert_eq!(logs.finish().nth(1).unwrap().into_parts().0, expected);
        }
    }
}
