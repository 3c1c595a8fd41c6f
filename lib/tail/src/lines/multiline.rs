//! Joins the lines of a stack trace, or the like, into one text.

use std::{ops::RangeInclusive, time::Duration};

use regex::bytes::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::texts::{Rewritten, Start, Texts};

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
    /// An unfinished group is sent once its file has not been written for this long.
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

/// A group that is left in the log, to be joined again from its first line when there is more.
/// That line need not match `start_pattern`, as the group may be the rest of a longer one.
#[derive(Clone, Copy, Debug)]
pub struct Unfinished;

pub(super) struct Joiner<'a> {
    rules: &'a Multiline,
    open: Option<(Vec<u8>, Start)>,
    /// The next line begins a group, whatever it says.
    is_resuming: bool,
}

impl Multiline {
    pub(crate) fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms)
    }
}

impl<'a> Joiner<'a> {
    pub fn new(rules: &'a Multiline, group: Option<Unfinished>) -> Self {
        Self { rules, open: None, is_resuming: group.is_some() }
    }

    /// Where the open group begins.
    pub fn start(&self) -> Option<Start> {
        self.open.as_ref().map(|(_, start)| *start)
    }

    pub fn unfinished(&self) -> Option<Unfinished> {
        self.open.as_ref().map(|_| Unfinished)
    }

    /// Replaces `texts`, which are the lines `numbers`, with the groups that they finish.
    pub fn join(&mut self, texts: &mut Texts, numbers: RangeInclusive<u64>) {
        let mut joined = Rewritten::default();
        let mut lines = texts.iter().peekable();
        for number in numbers {
            match lines.next_if(|(_, start)| start.line == number) {
                Some((text, start)) => self.take(text, Some(start), &mut joined),
                None if texts.frames.oversized.binary_search(&number).is_ok() => {}
                // A blank line is no event, but it can belong to a group or end one.
                None => self.take(b"", None, &mut joined),
            }
        }
        drop(lines);
        joined.replace(texts);
    }

    pub fn finish(&mut self) -> Option<Texts> {
        let ((text, start), mut texts) = (self.open.take()?, Texts::default());
        let mut only = Rewritten::default();
        only.push(&text, start);
        only.replace(&mut texts);
        Some(texts)
    }

    fn take(&mut self, line: &[u8], start: Option<Start>, joined: &mut Rewritten) {
        let mut resumes = std::mem::take(&mut self.is_resuming);
        if let Some((mut text, first)) = self.open.take() {
            let is_match = self.rules.condition_pattern.0.is_match(line);
            let (belongs, goes_on) = match (self.rules.mode, is_match) {
                (Mode::ContinueThrough, false) | (Mode::HaltBefore, true) => (false, false),
                (Mode::ContinuePast, false) | (Mode::HaltWith, true) => (true, false),
                _ => (true, true),
            };
            if belongs && text.len() + line.len() < MAX_GROUP_BYTES {
                text.push(b'\n');
                text.extend_from_slice(line);
                return if goes_on {
                    self.open = Some((text, first))
                } else {
                    joined.push(&text, first)
                };
            }
            if belongs {
                tracing::warn!(
                    "a `multiline` group has reached 4 MiB, and goes on in another event"
                );
            }
            joined.push(&text, first);
            resumes = goes_on;
        }
        match start {
            Some(start) if resumes || self.rules.start_pattern.0.is_match(line) => {
                self.open = Some((line.into(), start));
            }
            Some(start) => joined.push(line, start),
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
