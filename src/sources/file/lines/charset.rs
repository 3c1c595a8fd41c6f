//! Character sets other than UTF-8. Lines are cut first and converted after, so that offsets are
//! those of the file.

use std::io;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Rewritten, Texts};

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", inline)]
pub struct Charset(&'static Encoding);

impl Charset {
    pub(super) fn is_wide(self) -> bool {
        self.0 == UTF_16LE || self.0 == UTF_16BE
    }

    pub(super) fn encode(self, text: &str) -> Option<Vec<u8>> {
        if self.is_wide() {
            let bytes = if self.0 == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
            return Some(text.encode_utf16().flat_map(bytes).collect());
        }
        let (bytes, _, is_lossy) = self.0.encode(text);
        (!is_lossy).then(|| bytes.into())
    }

    /// Refuses a file whose first bytes show that it is in another character set.
    pub(super) fn check(self, first: &[u8]) -> io::Result<()> {
        let evident = match first {
            [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
                return Err(io::Error::other("it is UTF-32: convert it to UTF-8"));
            }
            [1..0x80, 0, 1..0x80, 0, ..] if !self.is_wide() => Some(UTF_16LE),
            [0, 1..0x80, 0, 1..0x80, ..] if !self.is_wide() => Some(UTF_16BE),
            _ => Encoding::for_bom(first).map(|(encoding, _)| encoding),
        };
        match evident.filter(|evident| *evident != self.0).map(Encoding::name) {
            Some(name) => Err(io::Error::other(format!(
                "it is {name}: read it with a source that has `encoding.charset = \"{name}\"`"
            ))),
            None => Ok(()),
        }
    }

    /// Converts `texts` to UTF-8, and returns the first line that had bytes replaced.
    pub(super) fn convert(self, texts: &mut Texts) -> Option<u64> {
        if self.0 == UTF_8 {
            return None;
        }
        let (mut converted, mut malformed) = (Rewritten::default(), None);
        for (bytes, start) in texts.iter() {
            let (text, is_lossy) = self.0.decode_with_bom_removal(bytes);
            malformed = malformed.or(is_lossy.then_some(start.line));
            let text = text.strip_suffix('\r').unwrap_or(&text);
            if !text.is_empty() {
                converted.push(text.as_bytes(), start);
            }
        }
        converted.replace(texts);
        malformed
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
