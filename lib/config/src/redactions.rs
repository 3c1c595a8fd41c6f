//! The values that no diagnostic may show, whoever words its message.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::{
    Node, Secrets, mask,
    node::Value,
    secrets::{occurrences, replace},
};

#[derive(Default)]
pub(crate) struct Redactions {
    /// Maps each hidden value to what is shown in its place, such as `${TOKEN}`.
    hidden: Mutex<BTreeMap<String, String>>,
    /// Those of them that stay hidden once the program runs.
    pub secrets: Secrets,
}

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
                    let is_header = node.location.holds_headers();
                    self.hide_within(&entry.value, is_header || mask::is_sensitive(key));
                }
            }
            _ => {}
        }
    }

    /// Replaces each hidden value in a message by its stand-in.
    pub fn scrub(&self, message: &str) -> String {
        self.secrets.scrub(&replace(message, &self.lock())).into_owned()
    }

    /// Stars out the credentials in a line as written. Every byte keeps its offset.
    pub fn mask(&self, line: &str) -> String {
        let mut masked = line.to_owned();
        for (value, _) in self.lock().iter().filter(|(_, stand_in)| *stand_in == LITERAL) {
            occurrences(line.as_bytes(), value).for_each(|range| mask::stars(&mut masked, range));
        }
        masked
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, String>> {
        self.hidden.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
