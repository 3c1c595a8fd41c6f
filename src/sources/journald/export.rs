//! systemd's Journal Export Format, which `journalctl` writes three times as fast as JSON.
//!
//! An entry is its fields and an empty line, and the first field is its cursor. A field is
//! `NAME=text\n`, or else `NAME\n`, a length of 8 bytes, that many bytes and `\n`.

use std::ops::Range;

use bytes::{Bytes, BytesMut};
use memchr::{memchr, memchr2};
use snafu::{Snafu, ensure};

const CURSOR: &[u8] = b"__CURSOR=";
/// The journal's own limit is 64.
const MAX_NAME_BYTES: usize = 1024;

#[derive(Debug, Snafu)]
#[snafu(display(
    "it does not print the journal's export format: check `journalctl_path` and `extra_args`"
))]
pub struct FormatError;

/// Whole entries in one buffer.
#[derive(Default)]
pub struct Entries {
    pub bytes: Bytes,
    pub entries: Vec<Entry>,
}

pub struct Entry {
    pub range: Range<usize>,
    /// Then only its cursor is left of it.
    pub is_oversized: bool,
}

/// Finds where entries end, and looks at no byte twice.
pub struct Cutter {
    limit: usize,
    /// How much of the unfinished entry has been looked at, and what comes next.
    at: usize,
    next: Part,
    is_oversized: bool,
}

#[derive(Clone, Copy)]
enum Part {
    Name,
    Text,
    /// So many more bytes, the line end included.
    Binary(u64),
}

impl Cutter {
    /// Longer entries than `limit` are not kept.
    pub fn new(limit: usize) -> Self {
        Self { limit, at: 0, next: Part::Name, is_oversized: false }
    }

    /// Takes the whole entries off the front of `buffer`.
    pub fn cut(&mut self, buffer: &mut BytesMut) -> Result<Entries, FormatError> {
        let (mut entries, mut start) = (Vec::new(), 0);
        while let rest @ [first, ..] = &buffer[self.at..] {
            let is_entry = self.at > start || CURSOR.iter().zip(rest).all(|(a, b)| a == b);
            ensure!(is_entry, FormatSnafu);
            if let (Part::Name, b'\n') = (self.next, first) {
                let is_oversized =
                    std::mem::take(&mut self.is_oversized) || self.at - start > self.limit;
                entries.push(Entry { range: start..self.at, is_oversized });
                (self.at, start) = (self.at + 1, self.at + 1);
                continue;
            }
            let Some((bytes, next)) = self.next.take(rest) else {
                ensure!(rest.len() <= MAX_NAME_BYTES, FormatSnafu);
                break;
            };
            (self.at, self.next) = (self.at + bytes, next);
        }
        let bytes = buffer.split_to(start).freeze();
        self.at -= start;
        if self.at > self.limit || self.is_oversized {
            let head = memchr(b'\n', &buffer[..self.at]).ok_or(FormatError)? + 1;
            *buffer = BytesMut::from(&[&buffer[..head], &buffer[self.at..]].concat()[..]);
            (self.at, self.is_oversized) = (head, true);
        }
        Ok(Entries { bytes, entries })
    }
}

impl Part {
    /// How much of `input` belongs to this part, and what follows. A name is taken only whole.
    fn take(self, input: &[u8]) -> Option<(usize, Self)> {
        Some(match self {
            Self::Name => match memchr2(b'=', b'\n', input)? {
                end if input[end] == b'=' => (end + 1, Self::Text),
                end => {
                    let length = u64::from_le_bytes(*input[end + 1..].first_chunk()?);
                    (end + 9, Self::Binary(length.saturating_add(1)))
                }
            },
            Self::Text => {
                memchr(b'\n', input).map_or((input.len(), self), |end| (end + 1, Self::Name))
            }
            Self::Binary(left) if left <= input.len() as u64 => (left as usize, Self::Name),
            Self::Binary(left) => (input.len(), Self::Binary(left - input.len() as u64)),
        })
    }
}

impl Entries {
    /// Its names and values, in the journal's order.
    pub fn fields(&self, entry: &Entry) -> impl Iterator<Item = (&[u8], &[u8])> + use<'_> {
        let mut rest = &self.bytes[entry.range.clone()];
        std::iter::from_fn(move || {
            let (head, part) = Part::Name.take(rest)?;
            let (body, _) = part.take(&rest[head..])?;
            let name = &rest[..head - if matches!(part, Part::Text) { 1 } else { 9 }];
            let value = rest.get(head..head + body - 1)?;
            rest = &rest[head + body..];
            Some((name, value))
        })
    }

    pub fn cursor(&self, entry: &Entry) -> &[u8] {
        self.fields(entry).next().map_or(&[], |(_, cursor)| cursor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each entry as text, however the input arrives.
    fn entries(input: &[u8], limit: usize, read_size: usize) -> Result<Vec<String>, FormatError> {
        let (mut cutter, mut buffer, mut all) = (Cutter::new(limit), BytesMut::new(), Vec::new());
        for read in input.chunks(read_size) {
            buffer.extend_from_slice(read);
            let found = cutter.cut(&mut buffer)?;
            assert!(buffer.len() <= limit + 16);
            for entry in &found.entries {
                let fields = found.fields(entry).take(if entry.is_oversized { 1 } else { 9 });
                let fields = fields.map(|(name, value)| [name, b":", value, b" "].concat());
                all.push(String::from_utf8(fields.flatten().collect()).unwrap());
            }
        }
        Ok(all)
    }

    #[test]
    fn binary_fields_hide_what_looks_like_an_end_and_a_long_entry_leaves_its_cursor() {
        let input = [
            &b"__CURSOR=a\nE=\nB\n\x0c\0\0\0\0\0\0\0\n\n__CURSOR=x\nT=b=c\n\n"[..],
            b"__CURSOR=b\nT=01234567890123456789012345678901234567890123456789\nB\n\x01\0\0\0\0\0\0\0\n\n\n",
            b"__CURSOR=c\nB\n\0\0\0\0\0\0\0\0\n\n__CURSOR=unfinished\n",
        ]
        .concat();
        for read_size in 1..=input.len() {
            let expected =
                ["__CURSOR:a E: B:\n\n__CURSOR=x T:b=c ", "__CURSOR:b ", "__CURSOR:c B: "];
            assert_eq!(entries(&input, 50, read_size).unwrap(), expected, "by {read_size}");
        }
    }

    #[test]
    fn any_other_output_is_refused() {
        for input in ["{\"__CURSOR\":\"a\"}\n", "__CURSOR=a\n\n\n", "__CURSOR=a\n\n-- Boot --\n"] {
            assert!(entries(input.as_bytes(), 50, 1).is_err());
        }
    }
}
