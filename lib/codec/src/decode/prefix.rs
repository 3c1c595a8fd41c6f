//! Frames that begin with their length.

use serde::Deserialize;

/// More digits than this are no count, but the beginning of a line.
const MAX_DIGITS: usize = 10;

/// How a frame declares its length.
#[derive(Clone, Copy, Debug)]
pub(super) enum Prefix {
    /// RFC 6587's decimal count and a space. A frame without one is a line.
    Octets,
    /// The same, but `404 not found` is a line too: what is counted must begin as syslog does, or
    /// else be within the limit and have no line end inside it.
    Syslog,
    Length(LengthField),
}

/// A binary length.
#[derive(Clone, Copy, Debug)]
pub(super) struct LengthField {
    pub offset: usize,
    pub width: Width,
    pub is_big_endian: bool,
}

/// From 1 to 8 bytes.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "usize")]
pub(super) struct Width(usize);

impl Default for Width {
    fn default() -> Self {
        Self(4)
    }
}

impl TryFrom<usize> for Width {
    type Error = &'static str;

    fn try_from(bytes: usize) -> Result<Self, Self::Error> {
        (1..=8).contains(&bytes).then_some(Self(bytes)).ok_or("a length takes from 1 to 8 bytes")
    }
}

/// What the first bytes of a frame say.
pub(super) enum Head {
    /// `length` bytes follow a prefix of `prefix` bytes.
    Counted { prefix: usize, length: u64 },
    /// The frame ends at its delimiter.
    Uncounted,
    /// Nothing yet.
    Unfinished,
}

impl Prefix {
    /// Reads the frame that `input` begins with, whose first `searched` bytes hold no line end.
    pub fn read(self, input: &[u8], searched: usize, limit: usize) -> Head {
        match self {
            Self::Length(field) => field.read(input),
            Self::Octets => octet_count(input),
            Self::Syslog => match octet_count(input) {
                Head::Counted { prefix, length } if input.get(prefix) != Some(&b'<') => {
                    let end = (input.len() as u64).min(prefix as u64 + length - 1) as usize;
                    let has_line_end = || input[searched.min(end)..end].contains(&b'\n');
                    if length > limit as u64 || has_line_end() {
                        Head::Uncounted
                    } else {
                        Head::Counted { prefix, length }
                    }
                }
                head => head,
            },
        }
    }
}

/// A count that may yet go on is taken for a line, which cannot end before that is known.
fn octet_count(input: &[u8]) -> Head {
    let digits = input.iter().take(MAX_DIGITS).take_while(|byte| byte.is_ascii_digit()).count();
    if digits == 0 || input[0] == b'0' || input.get(digits) != Some(&b' ') {
        return Head::Uncounted;
    }
    let length = input[..digits].iter().fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'));
    Head::Counted { prefix: digits + 1, length }
}

impl LengthField {
    fn read(self, input: &[u8]) -> Head {
        let prefix = self.offset + self.width.0;
        let Some(bytes) = input.get(self.offset..prefix) else { return Head::Unfinished };
        let append = |sum, byte: &u8| sum << 8 | u64::from(*byte);
        let length = if self.is_big_endian {
            bytes.iter().fold(0, append)
        } else {
            bytes.iter().rev().fold(0, append)
        };
        Head::Counted { prefix, length }
    }
}
