//! Rewrites JSON input in the form of our output, in one pass and without a tree.
//!
//! `serde_json` does the parsing, so this accepts nothing that the plain path would refuse. It
//! refuses more (a key that needs escaping, a root that is not an object), and the caller then
//! takes the plain path, which also words the errors.

use std::{cmp::Ordering, fmt, ops::Range};

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::write::{close, find_escape, write_integer, write_scalar, write_str};

/// Where one `"key":value,` lies in a text. The key has no escapes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Member {
    start: usize,
    colon: usize,
    end: usize,
}

impl Member {
    #[inline]
    pub fn key<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        &text[self.start + 1..self.colon - 1]
    }

    #[inline]
    pub fn value<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        &text[self.colon + 1..self.end - 1]
    }

    #[inline]
    pub fn json<'a>(&self, text: &'a [u8]) -> &'a [u8] {
        &text[self.start..self.end]
    }
}

/// Byte order. Most keys differ in their first byte, which saves a call to `memcmp`.
#[inline]
pub(crate) fn compare_keys(a: &[u8], b: &[u8]) -> Ordering {
    a.first().cmp(&b.first()).then_with(|| a.cmp(b))
}

/// Normalized objects that share one buffer.
#[derive(Debug, Default)]
pub(crate) struct Objects {
    pub text: Vec<u8>,
    pub members: Vec<Member>,
    /// Each object's members, in the order of their keys.
    pub ranges: Vec<Range<usize>>,
    /// An integer was too large for VRL and became a string, of which `parse_json` makes a float.
    pub has_wide_integer: bool,
}

impl Objects {
    /// With room for one object of about so many bytes and a usual number of members.
    pub fn for_one(bytes: usize) -> Self {
        // Nested objects are put in order behind their text.
        Self {
            text: Vec::with_capacity(bytes + bytes / 2),
            members: Vec::with_capacity(16),
            ..Self::default()
        }
    }

    /// Adds the object, or array of objects, in `json`. Returns false, having added nothing, for
    /// anything else.
    pub fn push(&mut self, json: &str) -> bool {
        let lengths = (self.text.len(), self.members.len(), self.ranges.len());
        let mut parser = serde_json::Deserializer::from_str(json);
        let parsed = parser
            .deserialize_any(Root { objects: self, in_array: false })
            .and_then(|()| parser.end());
        if parsed.is_err() {
            self.text.truncate(lengths.0);
            self.members.truncate(lengths.1);
            self.ranges.truncate(lengths.2);
        }
        parsed.is_ok()
    }

    /// Writes an object's members as they come and lists them by key, the last duplicate winning.
    /// Returns whether the text is in that order too.
    fn write_members<'de, A: MapAccess<'de>>(&mut self, mut map: A) -> Result<bool, A::Error> {
        let first = self.members.len();
        let mut start = self.text.len();
        while map.next_key_seed(Key(&mut self.text))?.is_some() {
            let colon = self.text.len() - 1;
            map.next_value_seed(Nested(self))?;
            self.text.push(b',');
            self.members.push(Member { start, colon, end: self.text.len() });
            start = self.text.len();
        }
        Ok(self.sort_from(first))
    }

    /// Adds a member whose value `write` appends, unless its key needs escaping.
    pub fn add_member(&mut self, key: &str, write: impl FnOnce(&mut Vec<u8>)) -> bool {
        if find_escape(key.as_bytes()).is_some() {
            return false;
        }
        let start = self.text.len();
        write_key(key, &mut self.text);
        let colon = self.text.len() - 1;
        write(&mut self.text);
        self.text.push(b',');
        self.members.push(Member { start, colon, end: self.text.len() });
        true
    }

    /// Lists the members from `first` on by key, the last duplicate winning. Returns whether they
    /// were so already.
    pub fn sort_from(&mut self, first: usize) -> bool {
        let key = |member: &Member| member.key(&self.text);
        if self.members[first..].is_sorted_by(|a, b| compare_keys(key(a), key(b)).is_lt()) {
            return true;
        }
        self.members[first..].sort_by(|a, b| compare_keys(key(a), key(b)));
        let mut kept = first;
        for index in first..self.members.len() {
            let member = self.members[index];
            if self.members.get(index + 1).is_none_or(|next| key(next) != key(&member)) {
                self.members[kept] = member;
                kept += 1;
            }
        }
        self.members.truncate(kept);
        false
    }
}

/// Appends a key that needs no escaping, and its colon.
#[inline]
fn write_key(key: &str, out: &mut Vec<u8>) {
    out.push(b'"');
    out.extend_from_slice(key.as_bytes());
    out.extend_from_slice(b"\":");
}

/// Lets a visitor be the seed of whatever value comes next.
macro_rules! seed {
    ($($visitor:ident),*) => {$(
        impl<'de> DeserializeSeed<'de> for $visitor<'_> {
            type Value = ();

            fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
                parser.deserialize_any(self)
            }
        }
    )*};
}
seed!(Root, Key, Nested);

struct Root<'a> {
    objects: &'a mut Objects,
    in_array: bool,
}

impl<'de> Visitor<'de> for Root<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<(), A::Error> {
        let first = self.objects.members.len();
        self.objects.write_members(map)?;
        self.objects.ranges.push(first..self.objects.members.len());
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        if self.in_array {
            return Err(Error::custom("an array within an array"));
        }
        while items.next_element_seed(Root { objects: self.objects, in_array: true })?.is_some() {}
        Ok(())
    }
}

struct Key<'a>(&'a mut Vec<u8>);

impl Visitor<'_> for Key<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_borrowed_str<E>(self, key: &str) -> Result<(), E> {
        write_key(key, self.0);
        Ok(())
    }

    fn visit_str<E: Error>(self, key: &str) -> Result<(), E> {
        match find_escape(key.as_bytes()) {
            Some(_) => Err(Error::custom("a key that needs escaping")),
            None => self.visit_borrowed_str(key),
        }
    }
}

struct Nested<'a>(&'a mut Objects);

impl<'de> Visitor<'de> for Nested<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.0.text.extend_from_slice(b"null");
        Ok(())
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        write_scalar(value, &mut self.0.text);
        Ok(())
    }

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        write_integer(value, &mut self.0.text);
        Ok(())
    }

    /// VRL's integers are signed, and Vector keeps a larger one as a string.
    fn visit_u64<E: Error>(self, value: u64) -> Result<(), E> {
        match i64::try_from(value) {
            Ok(value) => self.visit_i64(value),
            Err(_) => {
                self.0.has_wide_integer = true;
                self.visit_str(&value.to_string())
            }
        }
    }

    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        write_scalar(value, &mut self.0.text);
        Ok(())
    }

    /// The parser lends only strings that had no escape, and so need none.
    fn visit_borrowed_str<E>(self, value: &str) -> Result<(), E> {
        self.0.text.push(b'"');
        self.0.text.extend_from_slice(value.as_bytes());
        self.0.text.push(b'"');
        Ok(())
    }

    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        write_str(value.as_bytes(), &mut self.0.text);
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.0.text.push(b'[');
        while items.next_element_seed(Nested(self.0))?.is_some() {
            self.0.text.push(b',');
        }
        close(b']', &mut self.0.text);
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<(), A::Error> {
        self.0.text.push(b'{');
        let (first, start) = (self.0.members.len(), self.0.text.len());
        let in_order = self.0.write_members(map)?;
        let Objects { text, members, .. } = self.0;
        if !in_order {
            let end = text.len();
            members[first..]
                .iter()
                .for_each(|member| text.extend_from_within(member.start..member.end));
            text.drain(start..end);
        }
        members.truncate(first);
        close(b'}', text);
        Ok(())
    }
}
