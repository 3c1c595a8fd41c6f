//! Joins the lines of a stack trace, or the like, into one text.

use std::time::Duration;

use regex::bytes::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

/// A longer group goes on in another event, so that each fits in a Pub/Sub message.
const MAX_GROUP_BYTES: usize = 4 << 20;

/// Which lines make one event.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Multiline {
    /// A regular expression for the first line of a group. Other lines stand alone.
    start_pattern: Expression,
    /// A regular expression that `mode` applies to the lines after the first.
    condition_pattern: Expression,
    /// `continue_through` takes the lines that match, and `continue_past` one more. `halt_before`
    /// takes the lines that do not, and `halt_with` one more.
    mode: Mode,
    /// An unfinished group is sent once no line has come for this long.
    timeout_ms: u64,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", inline)]
struct Expression(Regex);

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Mode {
    ContinueThrough,
    ContinuePast,
    HaltBefore,
    HaltWith,
}

/// The unfinished group of one stream. `S` says where a line starts, in the source's own terms.
#[derive(Debug)]
pub struct Joiner<S> {
    open: Option<(Vec<u8>, S)>,
    /// The next line begins a group, whatever it says.
    is_resuming: bool,
}

impl Multiline {
    /// How long an unfinished group waits for its next line.
    pub fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms)
    }
}

impl<S> Default for Joiner<S> {
    fn default() -> Self {
        Self::new(false)
    }
}

impl<S> Joiner<S> {
    /// If it `is_resuming`, the first line is known to begin a group.
    pub fn new(is_resuming: bool) -> Self {
        Self { open: None, is_resuming }
    }

    /// Where the unfinished group starts.
    pub fn start(&self) -> Option<&S> {
        self.open.as_ref().map(|(_, start)| start)
    }

    /// Gives up waiting, and returns the unfinished group.
    pub fn finish(&mut self) -> Option<(Vec<u8>, S)> {
        self.open.take()
    }

    /// Takes a line, and emits the texts that it finishes. A line without a `start` is no event,
    /// but it can belong to a group or end one.
    pub fn take(
        &mut self,
        rules: &Multiline,
        line: &[u8],
        start: Option<S>,
        mut emit: impl FnMut(&[u8], S),
    ) {
        let mut resumes = std::mem::take(&mut self.is_resuming);
        if let Some((mut text, first)) = self.open.take() {
            let (belongs, goes_on) = match (rules.mode, rules.condition_pattern.0.is_match(line)) {
                (Mode::ContinueThrough, false) | (Mode::HaltBefore, true) => (false, false),
                (Mode::ContinuePast, false) | (Mode::HaltWith, true) => (true, false),
                _ => (true, true),
            };
            if belongs && text.len() + line.len() < MAX_GROUP_BYTES {
                text.push(b'\n');
                text.extend_from_slice(line);
                return if goes_on { self.open = Some((text, first)) } else { emit(&text, first) };
            }
            if belongs {
                tracing::warn!(
                    "a `multiline` group has reached 4 MiB, and goes on in another event"
                );
            }
            emit(&text, first);
            resumes = goes_on;
        }
        match start {
            Some(start) if resumes || rules.start_pattern.0.is_match(line) => {
                self.open = Some((line.into(), start));
            }
            Some(start) => emit(line, start),
            None => {}
        }
    }
}

impl TryFrom<String> for Expression {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Regex::new(&text).map(Self)
    }
}
