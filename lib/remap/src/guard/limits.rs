//! How far a value may grow, and how to tell from what it would be made of.

use snafu::{Snafu, ensure};
use vrl::{
    parsing::xml::{Document, XML_RE},
    path::OwnedSegment,
    value::Value,
};

/// How many objects and arrays may lie within each other, an event's root included. It is what the
/// JSON decoder takes.
pub const MAX_DEPTH: usize = 127;

/// To set an item past the end of an array fills the gap with nulls.
const MAX_INDEX: usize = 1_000_000;

/// A gap before the start is filled one item at a time, each of which moves all the others.
const MAX_NEGATIVE_INDEX: usize = 10_000;

/// What one call or product may expand its input to. It is what a request may expand to.
pub(super) const MAX_BYTES: usize = 100 << 20;

#[derive(Debug, Snafu)]
pub(crate) enum Excess {
    #[snafu(display("values would nest more than {MAX_DEPTH} levels deep"))]
    Depth,
    #[snafu(display(
        "array indexes would add up to more than {MAX_INDEX}, or less than -{MAX_NEGATIVE_INDEX}"
    ))]
    Index,
    #[snafu(display("the result would take more than {} MiB", MAX_BYTES >> 20))]
    Size,
}

pub(super) type Checked = Result<(), Excess>;

pub(super) fn check_levels(levels: usize) -> Checked {
    ensure!(levels <= MAX_DEPTH, DepthSnafu);
    Ok(())
}

pub(super) fn check_size(bytes: usize) -> Checked {
    ensure!(bytes <= MAX_BYTES, SizeSnafu);
    Ok(())
}

/// `value` may have so many levels. This recurses no further than that.
#[inline]
pub(crate) fn check_value(value: &Value, levels: usize) -> Checked {
    match value {
        Value::Object(fields) => check_items(fields.values(), levels),
        Value::Array(items) => check_items(items.iter(), levels),
        _ => Ok(()),
    }
}

#[inline(never)]
fn check_items<'a>(mut items: impl Iterator<Item = &'a Value>, levels: usize) -> Checked {
    let left = levels.checked_sub(1).ok_or(Excess::Depth)?;
    items.try_for_each(|item| check_value(item, left))
}

/// The array indexes that one call would set.
#[derive(Default)]
pub(super) struct Indexes {
    forward: usize,
    backward: usize,
}

impl Indexes {
    pub fn add(&mut self, index: i64) -> Checked {
        let total = if index < 0 { &mut self.backward } else { &mut self.forward };
        *total = total.saturating_add(index.unsigned_abs().try_into().unwrap_or(usize::MAX));
        ensure!(self.forward <= MAX_INDEX && self.backward <= MAX_NEGATIVE_INDEX, IndexSnafu);
        Ok(())
    }

    pub fn add_path(&mut self, path: &[OwnedSegment]) -> Checked {
        path.iter().try_for_each(|segment| match segment {
            OwnedSegment::Index(index) => self.add(*index as i64),
            OwnedSegment::Field(_) => Ok(()),
        })
    }
}

/// A string times a number is that string repeated.
pub(super) fn check_product(left: &Value, right: &Value) -> Checked {
    for (text, times) in [(left, right), (right, left)] {
        if let (Some(text), Some(times)) = (text.as_bytes(), times.as_integer()) {
            check_size(text.len().saturating_mul(times.try_into().unwrap_or(0)))?;
        }
    }
    Ok(())
}

pub(super) fn count(text: &str, any_of: &[u8]) -> usize {
    text.bytes().filter(|byte| any_of.contains(byte)).count()
}

/// It is VRL that recurses, and not its XML parser, so that can be asked.
pub(super) fn check_xml(text: &str) -> Checked {
    // Every level but the last has two tags.
    if count(text, b"<") < 2 * MAX_DEPTH {
        return Ok(());
    }
    // VRL trims first, which mends some documents.
    let trimmed = XML_RE.replace_all(text, "><");
    let Ok(document) = Document::parse(&trimmed) else { return Ok(()) };
    let mut open = Vec::new();
    document.descendants().filter(|node| node.is_element()).try_for_each(|element| {
        while open.pop_if(|last| Some(*last) != element.parent()).is_some() {}
        open.push(element);
        check_levels(open.len())
    })
}

pub(super) fn check_ruby(text: &str) -> Checked {
    let (mut bytes, mut quote, mut levels) = (text.bytes(), None, 0_usize);
    while let Some(byte) = bytes.next() {
        match (quote, byte) {
            (Some(_), b'\\') => drop(bytes.next()),
            (Some(open), _) if open == byte => quote = None,
            (None, b'"' | b'\'') => quote = Some(byte),
            (None, b'[' | b'{') => {
                levels += 1;
                check_levels(levels)?;
            }
            (None, b']' | b'}') => levels = levels.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}
