//! Finds hidden values in text.

use std::{borrow::Cow, cmp::Reverse, collections::BTreeMap, ops::Range};

/// Replaces each key of `stand_ins` by its value.
pub(crate) fn replace<'a>(text: &'a str, stand_ins: &BTreeMap<String, String>) -> Cow<'a, str> {
    let found = find(text.as_bytes(), stand_ins);
    if found.is_empty() {
        return text.into();
    }
    let (mut replaced, mut done) = (String::new(), 0);
    for (range, stand_in) in found {
        replaced.extend([&text[done..range.start.max(done)], stand_in]);
        done = range.end;
    }
    (replaced + &text[done..]).into()
}

/// Where any of `values` appears, in order, less the places that lie wholly within another.
pub(super) fn find<'a, T>(
    text: &[u8],
    values: &'a BTreeMap<String, T>,
) -> Vec<(Range<usize>, &'a T)> {
    let mut found: Vec<_> = values
        .iter()
        .flat_map(|(value, meaning)| occurrences(text, value).map(move |range| (range, meaning)))
        .collect();
    found.sort_by_key(|(range, _)| (range.start, Reverse(range.end)));
    found.dedup_by(|(next, _), (kept, _)| next.end <= kept.end);
    found
}

/// Where `value` appears. A short value such as `a` is also found in ordinary prose, so it counts
/// only when it is set apart.
pub(crate) fn occurrences(text: &[u8], value: &str) -> impl Iterator<Item = Range<usize>> {
    let found = memchr::memmem::find_iter(text, value).map(|start| start..start + value.len());
    found.filter(|range| {
        let mut sides = [text[..range.start].last(), text.get(range.end)].into_iter();
        match range.len() {
            ..4 => sides.all(|side| side.is_some_and(|byte| b"`\"'".contains(byte))),
            4..6 => !sides.flatten().any(u8::is_ascii_alphanumeric),
            6.. => true,
        }
    })
}
