//! Appends JSON to a buffer. What is given an [`Capped`] stops at its limit, which the caller checks.

use vrl::value::{ObjectMap, Value, value::simdutf_bytes_utf8_lossy};

use crate::Capped;

/// The longest escape of one byte: `\u0001`.
const MAX_ESCAPE_BYTES: usize = 6;

pub(crate) fn write_value(value: &Value, out: &mut Capped<'_>) {
    match value {
        Value::Bytes(text) => write_lossy_str(text, out),
        Value::String(text) => write_limited_str(text.as_bytes(), out),
        Value::Integer(number) => write_integer(*number, out),
        Value::Object(object) => write_object(object, keep_all, out),
        Value::Array(array) => {
            out.push(b'[');
            for value in array {
                if out.check().is_err() {
                    return;
                }
                write_value(value, out);
                out.push(b',');
            }
            close(b']', out);
        }
        scalar => write_scalar(scalar, out),
    }
}

fn keep_all(_: &[u8]) -> bool {
    true
}

pub(crate) fn write_object(object: &ObjectMap, keep: impl Fn(&[u8]) -> bool, out: &mut Capped<'_>) {
    out.push(b'{');
    for (key, value) in object.iter().filter(|(key, _)| keep(key.as_bytes())) {
        if out.check().is_err() {
            return;
        }
        write_limited_str(key.as_bytes(), out);
        out.push(b':');
        write_value(value, out);
        out.push(b',');
    }
    close(b'}', out);
}

pub(super) fn write_integer(number: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

pub(super) fn write_scalar(scalar: impl serde::Serialize, out: &mut Vec<u8>) {
    // Neither a scalar nor a `Vec` has a way to fail.
    serde_json::to_writer(out, &scalar).ok();
}

/// Ends an object or array whose items were each written with a comma after them.
pub(crate) fn close(bracket: u8, out: &mut Vec<u8>) {
    out.pop_if(|last| *last == b',');
    out.push(bracket);
}

/// Appends a string, with U+FFFD for whatever is not UTF-8.
pub(crate) fn write_lossy_str(text: &[u8], out: &mut Capped<'_>) {
    if fits(text, out) {
        write_str(simdutf_bytes_utf8_lossy(text).as_bytes(), out);
    }
}

fn write_limited_str(text: &[u8], out: &mut Capped<'_>) {
    if fits(text, out) {
        write_str(text, out);
    }
}

/// Only a string that might not fit is measured.
#[inline]
fn fits(text: &[u8], out: &mut Capped<'_>) -> bool {
    text.len() <= out.room() / MAX_ESCAPE_BYTES
        || out.fits(text.len()).and_then(|()| out.fits(escaped_len(text))).is_ok()
}

/// The length of a string's content in JSON.
pub fn escaped_len(text: &[u8]) -> usize {
    let escaped = |byte| match byte {
        b'"' | b'\\' | b'\n' | b'\r' | b'\t' | 0x08 | 0x0c => 2,
        ..0x20 => MAX_ESCAPE_BYTES,
        _ => 1,
    };
    let replacement = char::REPLACEMENT_CHARACTER.len_utf8();
    text.utf8_chunks()
        .map(|chunk| {
            let invalid = if chunk.invalid().is_empty() { 0 } else { replacement };
            chunk.valid().bytes().map(escaped).sum::<usize>() + invalid
        })
        .sum()
}

/// Appends a string that is known to be UTF-8.
pub(crate) fn write_str(mut text: &[u8], out: &mut Vec<u8>) {
    out.reserve(text.len() + 2);
    out.push(b'"');
    while let Some(at) = find_escape(text) {
        out.extend_from_slice(&text[..at]);
        match text[at] {
            byte @ (b'"' | b'\\') => out.extend_from_slice(&[b'\\', byte]),
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            b'\t' => out.extend_from_slice(b"\\t"),
            0x08 => out.extend_from_slice(b"\\b"),
            0x0c => out.extend_from_slice(b"\\f"),
            byte => {
                let hex = |digit: u8| b"0123456789abcdef"[usize::from(digit)];
                out.extend_from_slice(&[b'\\', b'u', b'0', b'0', hex(byte >> 4), hex(byte & 15)]);
            }
        }
        text = &text[at + 1..];
    }
    out.extend_from_slice(text);
    out.push(b'"');
}

/// Finds the first quote, backslash or control character, eight bytes at a time.
pub(crate) fn find_escape(text: &[u8]) -> Option<usize> {
    const fn every(byte: u8) -> u64 {
        u64::from_ne_bytes([byte; 8])
    }
    // Sets the top bit of the first byte that is below `limit`, and of none before it.
    let below = |word: u64, limit| word.wrapping_sub(every(limit)) & !word & every(0x80);

    let (words, tail) = text.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let hits = below(word, 0x20) | below(word ^ every(b'"'), 1) | below(word ^ every(b'\\'), 1);
        if hits != 0 {
            return Some(index * 8 + hits.trailing_zeros() as usize / 8);
        }
    }
    let at = tail.iter().position(|byte| matches!(byte, ..0x20 | b'"' | b'\\'))?;
    Some(words.len() * 8 + at)
}

pub(crate) fn estimated_size(value: &Value) -> usize {
    match value {
        Value::Object(object) => {
            1 + object
                .iter()
                .map(|(key, value)| key.len() + 4 + estimated_size(value))
                .sum::<usize>()
        }
        Value::Array(array) => {
            1 + array.iter().map(|value| 1 + estimated_size(value)).sum::<usize>()
        }
        Value::Timestamp(_) => 32,
        other => other.as_bytes().map_or(5, |text| text.len() + 2),
    }
}
