//! The values that no diagnostic may show, whoever words its message.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::{
    Secrets, mask,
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
pub(crate) const LITERAL: &str = "***";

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
