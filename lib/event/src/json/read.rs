//! Finds and builds values in text that [`normalize`](super::normalize) wrote.
//!
//! The text is known to be valid and compact, so strings can share its buffer. `serde_json` would
//! also round a float a second time, and the value would no longer be the one that the text shows.

use bytes::Bytes;
use vrl::{
    path::OwnedSegment,
    value::{ObjectMap, Value},
};

/// `json` lies within `owner`.
pub(crate) fn read(json: &[u8], owner: &Bytes) -> Value {
    Reader { rest: json }.value(owner)
}

/// The text of the value at `path`. Whatever lies around it is only stepped over.
pub(crate) fn find<'a>(json: &'a [u8], path: &[OwnedSegment]) -> Option<&'a [u8]> {
    path.iter().try_fold(json, |json, segment| match (json.first()?, segment) {
        (b'{', OwnedSegment::Field(name)) => Reader { rest: json }.member(name.as_bytes()),
        (b'[', &OwnedSegment::Index(index)) => {
            let items = || {
                let mut reader = Reader { rest: json };
                std::iter::from_fn(move || reader.has_item().then(|| reader.skip()))
            };
            let start = if index < 0 { items().count() } else { 0 };
            items().nth(start.checked_add_signed(index)?)
        }
        _ => None,
    })
}

struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    fn value(&mut self, owner: &Bytes) -> Value {
        match self.rest.first() {
            Some(b'"') => match self.string() {
                [_, plain @ .., _] if !plain.contains(&b'\\') => {
                    Value::Bytes(owner.slice_ref(plain))
                }
                escaped => serde_json::from_slice(escaped).unwrap_or(Value::Null),
            },
            Some(b'[') => Value::Array(
                std::iter::from_fn(|| self.has_item().then(|| self.value(owner))).collect(),
            ),
            Some(b'{') => {
                let mut object = ObjectMap::new();
                while self.has_item() {
                    object.insert(String::from_utf8_lossy(self.key()).into(), self.value(owner));
                }
                Value::Object(object)
            }
            _ => self.scalar(),
        }
    }

    fn member(&mut self, name: &[u8]) -> Option<&'a [u8]> {
        while self.has_item() {
            let (key, value) = (self.key(), self.skip());
            if key == name {
                return Some(value);
            }
        }
        None
    }

    /// The text of the next value.
    fn skip(&mut self) -> &'a [u8] {
        let (all, mut depth) = (self.rest, 0_usize);
        loop {
            match self.rest.first() {
                Some(b'"') => {
                    self.string();
                    continue;
                }
                None | Some(b',' | b']' | b'}') if depth == 0 => break,
                Some(b'[' | b'{') => depth += 1,
                Some(b']' | b'}') => depth -= 1,
                _ => {}
            }
            self.take(1);
        }
        &all[..all.len() - self.rest.len()]
    }

    /// A key, which has no escapes, without its quotes and its colon.
    fn key(&mut self) -> &'a [u8] {
        let key = self.string();
        self.take(1);
        &key[1..key.len() - 1]
    }

    /// Steps over a bracket or a comma, and says whether an item follows.
    fn has_item(&mut self) -> bool {
        let (length, has_item) = match self.rest {
            [b'[', b']', ..] | [b'{', b'}', ..] => (2, false),
            [b']' | b'}', ..] => (1, false),
            _ => (1, true),
        };
        self.take(length);
        has_item
    }

    /// A string, with its quotes.
    fn string(&mut self) -> &'a [u8] {
        let mut end = 1;
        while self.rest[end] != b'"' {
            end += if self.rest[end] == b'\\' { 2 } else { 1 };
        }
        self.take(end + 1)
    }

    fn scalar(&mut self) -> Value {
        let length = self.rest.iter().position(|byte| matches!(byte, b',' | b']' | b'}'));
        match &*String::from_utf8_lossy(self.take(length.unwrap_or(self.rest.len()))) {
            "null" => Value::Null,
            "true" => true.into(),
            "false" => false.into(),
            number => number.parse().map_or_else(
                |_| Value::from_f64_or_zero(number.parse().unwrap_or_default()),
                Value::Integer,
            ),
        }
    }

    fn take(&mut self, length: usize) -> &'a [u8] {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }
}
