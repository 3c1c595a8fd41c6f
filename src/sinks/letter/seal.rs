//! Keeps secrets out of dead letters.
//!
//! A letter that would hold one is written as version 2, whose strings are
//! [concealed](Secrets::conceal). Any other stays version 1, in which nothing is ever expanded.

use std::{collections::BTreeMap, ops::RangeInclusive};

use serde_json::{Value, value::RawValue};
use vector_gcp_config::{Payload, RevealError, Secrets};

const PLAIN: u64 = 1;
const CONCEALED: u64 = 2;
pub(super) const VERSIONS: RangeInclusive<u64> = PLAIN..=CONCEALED;

#[derive(Clone)]
pub struct Seal {
    pub secrets: Secrets,
    /// What the sink's codec writes.
    pub payload: Payload,
}

impl Seal {
    /// Takes the secrets out of a letter, and sets its version.
    pub fn close(&self, mut letter: Value) -> Value {
        // Only people read the reason, and it may quote just a part of a secret.
        let mut reason = letter["reason"].take();
        self.secrets.scrub_json(&mut reason);
        let (mut letter, version) = match self.secrets.conceal(&letter, self.payload) {
            Some(concealed) => (concealed, CONCEALED),
            None => (letter, PLAIN),
        };
        (letter["version"], letter["reason"]) = (version.into(), reason);
        letter
    }

    /// Puts the secrets' present values into a letter.
    pub fn open(&self, mut letter: Value) -> Result<Value, RevealError> {
        if letter["version"] != CONCEALED {
            return Ok(letter);
        }
        let reason = letter["reason"].take();
        let mut letter = self.secrets.reveal(letter)?;
        letter["reason"] = reason;
        Ok(letter)
    }

    /// A line that `replay` could not send, fit to be printed. Release 0.1.0 wrote secrets into its
    /// letters, and so may whoever repairs one.
    pub fn reprint(&self, line: &[u8]) -> String {
        let text = String::from_utf8_lossy(line);
        let Ok(letter) = parse_by_field(line) else {
            return self.secrets.scrub(&text).into();
        };
        if self.secrets.conceal(&letter, self.payload).is_none() {
            return text.into();
        }
        let is_known = has_known_version(&letter);
        match self.open(letter) {
            Ok(letter) if is_known => self.close(letter).to_string(),
            _ => self.secrets.scrub(&text).into(),
        }
    }
}

pub(super) fn has_known_version(letter: &Value) -> bool {
    letter["version"].as_u64().is_some_and(|version| VERSIONS.contains(&version))
}

/// An event may be nested to the parser's limit, so the letter around it must not count as a level.
pub fn parse_by_field(line: &[u8]) -> serde_json::Result<Value> {
    let fields: BTreeMap<String, &RawValue> = serde_json::from_slice(line)?;
    let parse = |(name, raw): (_, &RawValue)| Ok((name, serde_json::from_str::<Value>(raw.get())?));
    fields.into_iter().map(parse).collect()
}
