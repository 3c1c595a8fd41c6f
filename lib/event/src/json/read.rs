//! Builds a value from text that [`normalize`](super::normalize) wrote.
//!
//! The text is known to be valid and compact, so strings can share its buffer. `serde_json` would
//! also round a float a second time, and the value would no longer be the one that the text shows.

use bytes::Bytes;
use vrl::value::{ObjectMap, Value};

/// `json` lies within `owner`.
pub(crate) fn read(json: &[u8], owner: &Bytes) -> Value {
    Reader { rest: json, owner }.value()
}

struct Reader<'a> {
    rest: &'a [u8],
    owner: &'a Bytes,
}

impl<'a> Reader<'a> {
    fn value(&mut self) -> Value {
        match self.rest.first() {
            Some(b'"') => match self.string() {
                [_, plain @ .., _] if !plain.contains(&b'\\') => {
                    Value::Bytes(self.owner.slice_ref(plain))
                }
                escaped => serde_json::from_slice(escaped).unwrap_or(Value::Null),
            },
            Some(b'[') => {
                Value::Array(std::iter::from_fn(|| self.has_item().then(|| self.value())).collect())
            }
            Some(b'{') => {
                let mut object = ObjectMap::new();
                while self.has_item() {
                    let key = self.string();
                    self.take(1);
                    object.insert(
                        String::from_utf8_lossy(&key[1..key.len() - 1]).into(),
                        self.value(),
                    );
                }
                Value::Object(object)
            }
            _ => self.scalar(),
        }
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
