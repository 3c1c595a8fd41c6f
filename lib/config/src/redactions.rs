//! The values that no diagnostic may show, whoever words its message.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::{Node, mask, node::Value};

/// Maps each hidden value to what is shown in its place, such as `${TOKEN}`.
#[derive(Default)]
pub(crate) struct Redactions(Mutex<BTreeMap<String, String>>);

/// Stands for a credential that is written in the file itself.
const LITERAL: &str = "***";

impl Redactions {
    /// Hides `value`, also where a message escapes it or quotes just one of its lines.
    pub fn hide(&self, value: &str, stand_in: &str) {
        let escaped = format!("{value:?}");
        let forms = [value, &escaped[1..escaped.len() - 1]].into_iter().chain(value.lines());
        let mut hidden = self.lock();
        for form in forms.map(str::trim).filter(|form| !form.is_empty()) {
            hidden.entry(form.to_owned()).or_insert_with(|| stand_in.to_owned());
        }
    }

    /// Hides the credentials and header values in a parsed file, and what interpolated text became
    /// once the parser had split and unescaped it.
    pub fn hide_within(&self, node: &Node, sensitive: bool) {
        match &node.value {
            Value::String(text) => {
                let written = node.location.written().trim_matches(['"', '\'']);
                if sensitive {
                    self.hide(text, LITERAL);
                } else if written.starts_with("${")
                    && written.ends_with('}')
                    && !written.contains(text)
                {
                    self.hide(text, written);
                }
            }
            Value::List(items) => items.iter().for_each(|item| self.hide_within(item, sensitive)),
            Value::Table(table) => {
                for (key, entry) in &table.entries {
                    let is_header = node.location.path.ends_with("headers");
                    self.hide_within(&entry.value, is_header || mask::is_sensitive(key));
                }
            }
            _ => {}
        }
    }

    /// Replaces each hidden value in a message by its stand-in.
    pub fn scrub(&self, message: &str) -> String {
        let hidden = self.lock();
        let mut found: Vec<_> = hidden
            .iter()
            .flat_map(|(value, stand_in)| {
                occurrences(message, value).map(move |range| (range, stand_in))
            })
            .collect();
        found.sort_by_key(|(range, _)| (range.start, usize::MAX - range.end));
        let mut scrubbed = String::new();
        let mut done = 0;
        for (range, stand_in) in found {
            if range.start >= done {
                scrubbed.extend([&message[done..range.start], stand_in]);
            }
            done = done.max(range.end);
        }
        scrubbed + &message[done..]
    }

    /// Stars out the credentials in a line as written. Every byte keeps its offset.
    pub fn mask(&self, line: &str) -> String {
        let mut masked = line.to_owned();
        for (value, _) in self.lock().iter().filter(|(_, stand_in)| *stand_in == LITERAL) {
            occurrences(line, value).for_each(|range| mask::stars(&mut masked, range));
        }
        masked
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Where `value` appears. A short value such as `a` is also found in ordinary prose, so it counts
/// only when it is set apart.
fn occurrences(text: &str, value: &str) -> impl Iterator<Item = Range<usize>> {
    let found = text.match_indices(value).map(|(start, value)| start..start + value.len());
    found.filter(|range| {
        let (before, after) = (&text[..range.start], &text[range.end..]);
        let quotes = ['`', '"', '\''];
        match range.len() {
            ..4 => before.ends_with(quotes) && after.starts_with(quotes),
            4..8 => {
                !before.ends_with(char::is_alphanumeric)
                    && !after.starts_with(char::is_alphanumeric)
            }
            8.. => true,
        }
    })
}
