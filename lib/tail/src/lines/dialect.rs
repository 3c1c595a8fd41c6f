//! Lines in one character set. They are cut first and converted after, so that offsets are those
//! of the file.

use std::io;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use memchr::memmem::Finder;
use schemars::JsonSchema;
use serde::Deserialize;
use snafu::{Snafu, ensure};
use vector_gcp_codec::decode::{FrameLimit, Framer};

use super::{Texts, texts::Rewritten};
use crate::{content::Content, mark::Mark};

const SEEK_BYTES: u64 = 64 << 10;

/// A character set, by a label of the WHATWG Encoding Standard.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", inline)]
pub struct Charset(pub(super) &'static Encoding);

/// A delimiter that no file could have.
#[derive(Debug, Snafu)]
#[snafu(display(
    "`line_delimiter` needs at least one character, and only ones that `encoding.charset` has"
))]
pub struct DelimiterError;

#[derive(Clone, Debug)]
pub struct Dialect {
    pub(super) encoding: &'static Encoding,
    delimiter: Finder<'static>,
    /// Characters begin at multiples of this many bytes.
    pub unit: usize,
    limit: FrameLimit,
}

impl Dialect {
    pub(super) fn new(
        encoding: &'static Encoding,
        delimiter: &str,
        limit: FrameLimit,
    ) -> Result<Self, DelimiterError> {
        let wide = |bytes: fn(u16) -> [u8; 2]| delimiter.encode_utf16().flat_map(bytes).collect();
        let (bytes, unit, is_lossy): (Vec<u8>, _, _) = match encoding.encode(delimiter) {
            _ if encoding == UTF_16LE => (wide(u16::to_le_bytes), 2, false),
            _ if encoding == UTF_16BE => (wide(u16::to_be_bytes), 2, false),
            (bytes, _, is_lossy) => (bytes.into(), 1, is_lossy),
        };
        ensure!(!bytes.is_empty() && !is_lossy, DelimiterSnafu);
        Ok(Self { encoding, delimiter: Finder::new(&bytes).into_owned(), unit, limit })
    }

    pub fn delimiter(&self) -> &[u8] {
        self.delimiter.needle()
    }

    pub(super) fn framer(&self) -> Framer {
        let framer = if self.unit == 1 { Framer::new } else { Framer::wide };
        framer(self.delimiter(), self.limit)
    }

    /// Where the first line of `bytes` ends, with its delimiter.
    pub fn line_end(&self, bytes: &[u8]) -> Option<usize> {
        let mut at = self.delimiter.find(bytes)?;
        while at % self.unit != 0 {
            at += 1 + self.delimiter.find(&bytes[at + 1..])?;
        }
        Some(at + self.delimiter().len())
    }

    /// Where to go on looking for a delimiter, having found none before `offset`.
    pub fn resumption(&self, offset: u64) -> u64 {
        let offset = offset.saturating_sub(self.delimiter().len() as u64 - 1);
        offset - offset % self.unit as u64
    }

    /// The end of the last line after `from` that has at most this number and ends by `limit`.
    pub fn seek(
        &self,
        content: &mut Content,
        from: Mark,
        line: u64,
        limit: u64,
    ) -> io::Result<Mark> {
        let (mut offset, mut lines, mut start) = (from.offset, from.lines, from.offset);
        while lines < line && start < limit {
            let end = limit.min(start + SEEK_BYTES + self.delimiter().len() as u64);
            let (bytes, mut taken) = (content.read(start..end)?, 0);
            while let Some(length) = self.line_end(&bytes[taken..]).filter(|_| lines < line) {
                taken += length;
                (offset, lines) = (start + taken as u64, lines + 1);
            }
            if end == limit || start + (bytes.len() as u64) < end {
                break;
            }
            start = offset.max(self.resumption(end));
        }
        Ok(content.mark(offset, lines)?.unwrap_or(from))
    }

    /// Converts `texts` to UTF-8.
    pub(super) fn convert(&self, texts: &mut Texts) {
        if self.encoding == UTF_8 {
            return;
        }
        let (mut converted, mut malformed) = (Rewritten::default(), None);
        for (bytes, start) in texts.iter() {
            let (text, is_lossy) = self.encoding.decode_with_bom_removal(bytes);
            malformed = malformed.or(is_lossy.then_some(start.line));
            let text = text.strip_suffix('\r').unwrap_or(&text);
            if !text.is_empty() {
                converted.push(text.as_bytes(), start);
            }
        }
        converted.replace(texts);
        texts.malformed = malformed;
    }
}

impl Default for Charset {
    fn default() -> Self {
        Self(UTF_8)
    }
}

impl TryFrom<String> for Charset {
    type Error = String;

    fn try_from(label: String) -> Result<Self, String> {
        Encoding::for_label_no_replacement(label.as_bytes()).map(Self).ok_or_else(|| {
            format!("`{label}` is not a known character set: use a label of the WHATWG Encoding Standard, such as `utf-16le` or `windows-1252`")
        })
    }
}
