//! Byte order marks.

use encoding_rs::{Encoding, UTF_8};
use snafu::{Snafu, ensure};

/// `encoding_rs` knows no UTF-32. The little-endian mark begins as that of UTF-16 does.
const UTF_32BE_BOM: &[u8] = b"\0\0\xfe\xff";

/// Input in which a byte does not mean what it does in ASCII.
#[derive(Debug, Snafu)]
#[snafu(display(
    "the input is UTF-16 or UTF-32 (it begins with such a byte order mark): convert it to UTF-8, \
     for example with `iconv -f UTF-16 -t UTF-8`"
))]
pub struct WideTextError;

/// What follows the UTF-8 byte order mark, if `text` has one.
pub fn without_bom(text: &[u8]) -> Result<&[u8], WideTextError> {
    ensure!(!text.starts_with(UTF_32BE_BOM), WideTextSnafu);
    match Encoding::for_bom(text).unwrap_or((UTF_8, 0)) {
        (encoding, length) if encoding == UTF_8 => Ok(&text[length..]),
        _ => Err(WideTextError),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_wide_mark_is_refused() {
        for mark in [&b"\xff\xfe"[..], b"\xfe\xff", b"\xff\xfe\0\0", b"\0\0\xfe\xff"] {
            assert!(without_bom(&[mark, b"text"].concat()).is_err(), "{mark:?}");
        }
    }
}
