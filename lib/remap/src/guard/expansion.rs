//! How much a small input would expand to, found without keeping any of it.
//!
//! Input that is malformed passes, and is for the function itself to refuse.

use std::{
    fmt,
    io::{self, Read},
};

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use vrl::value::Value;

use super::limits::{Checked, MAX_BYTES, check_size};

/// The most that one byte can stand for in each format. Short input thus needs no trial.
const DEFLATE_RATIO: usize = 1032;
const LZ4_RATIO: usize = 255;
const ZSTD_RATIO: usize = 32 << 10;

const LZ4_FRAME_MAGIC: &[u8] = b"\x04\x22\x4d\x18";

pub(super) fn check_gzip(packed: &[u8]) -> Checked {
    check_stream(packed, DEFLATE_RATIO, |packed| Ok(MultiGzDecoder::new(packed)))
}

pub(super) fn check_zlib(packed: &[u8]) -> Checked {
    check_stream(packed, DEFLATE_RATIO, |packed| Ok(ZlibDecoder::new(packed)))
}

pub(super) fn check_zstd(packed: &[u8]) -> Checked {
    check_stream(packed, ZSTD_RATIO, zstd::Decoder::with_buffer)
}

pub(super) fn check_snappy(packed: &[u8]) -> Checked {
    check_size(snap::raw::decompress_len(packed).unwrap_or(0))
}

/// A bare block is bounded by the `buf_size` of the call.
pub(super) fn check_lz4(packed: &[u8]) -> Checked {
    if !packed.starts_with(LZ4_FRAME_MAGIC) {
        return Ok(());
    }
    check_stream(packed, LZ4_RATIO, |packed| Ok(lz4_flex::frame::FrameDecoder::new(packed)))
}

/// For a call that has `prepended_size`.
pub(super) fn check_sized_lz4(packed: &[u8]) -> Checked {
    if packed.starts_with(LZ4_FRAME_MAGIC) {
        return check_lz4(packed);
    }
    check_size(lz4_flex::block::uncompressed_size(packed).map_or(0, |(size, _)| size))
}

fn check_stream<'a, R: Read>(
    packed: &'a [u8],
    ratio: usize,
    open: impl FnOnce(&'a [u8]) -> io::Result<R>,
) -> Checked {
    check_size(packed.len().saturating_mul(ratio)).or_else(|_| {
        let allowed = MAX_BYTES as u64 + 1;
        let size =
            open(packed).and_then(|plain| io::copy(&mut plain.take(allowed), &mut io::sink()));
        check_size(size.unwrap_or(0) as usize)
    })
}

/// `flatten` repeats an object's name for each field in it, and leaves arrays as they are.
pub(super) fn check_flattened(value: &Value) -> Checked {
    check_size(names_size(value, 0, false))
}

/// `encode_key_value` does the same for the items of an array too.
pub(super) fn check_pairs(value: &Value) -> Checked {
    check_size(names_size(value, 0, true))
}

/// The bytes of the dotted names in `value`, whose own name has `prefix` of them.
fn names_size(value: &Value, prefix: usize, enters_arrays: bool) -> usize {
    let within = |name: usize, item| names_size(item, prefix + name + 1, enters_arrays);
    match value {
        Value::Object(fields) => fields.iter().map(|(name, field)| within(name.len(), field)).sum(),
        Value::Array(items) if enters_arrays => items.iter().map(|item| within(1, item)).sum(),
        _ => prefix,
    }
}

/// A negative scale is taken for a huge one.
pub(super) fn check_scale(scale: &Value) -> Checked {
    check_size(scale.as_integer().unwrap_or(0).try_into().unwrap_or(usize::MAX))
}

/// Each alias is a copy of its anchor. The parser limits how many there are, but not their size.
pub(super) fn check_yaml(text: &str) -> Checked {
    let mut size = 0;
    if text.contains('&') && text.contains('*') {
        let document = serde_yaml_ng::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
        Measure(&mut size).deserialize(document).ok();
    }
    check_size(size)
}

/// Adds up the memory of the values that it is shown, and fails once that is too much.
struct Measure<'a>(&'a mut usize);

impl Measure<'_> {
    fn add<E: de::Error>(&mut self, bytes: usize) -> Result<(), E> {
        *self.0 += bytes;
        check_size(*self.0).map_err(E::custom)
    }
}

impl<'de> DeserializeSeed<'de> for Measure<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(mut self, deserializer: D) -> Result<(), D::Error> {
        self.add(size_of::<Value>())?;
        deserializer.deserialize_any(self)
    }
}

macro_rules! takes_no_more {
    ($($visit:ident($($scalar:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $scalar)?) -> Result<(), E> {
            Ok(())
        })*
    };
}

impl<'de> Visitor<'de> for Measure<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    takes_no_more!(visit_unit(), visit_none(), visit_bool(bool), visit_f64(f64));
    takes_no_more!(visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128));

    fn visit_str<E: de::Error>(mut self, text: &str) -> Result<(), E> {
        self.add(text.len())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(Measure(self.0))?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<(), A::Error> {
        while let Some(name) = fields.next_key::<String>()? {
            self.add(size_of::<String>() + name.len())?;
            fields.next_value_seed(Measure(self.0))?;
        }
        Ok(())
    }
}
