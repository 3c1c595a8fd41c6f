//! Joins the lines of a stack trace, or the like, into one text.

use std::{ops::RangeInclusive, time::Duration};

use regex::bytes::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Rewritten, Start, Texts};

/// A longer group goes on in another event, so that each fits in a Pub/Sub message.
const MAX_GROUP_BYTES: usize = 4 << 20;

#[derive(Debug, Deserialize, JsonSchema)]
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

#[derive(Debug, Deserialize, JsonSchema)]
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

/// Lines that may yet be continued.
#[derive(Debug)]
pub(super) struct Group {
    text: Vec<u8>,
    pub start: Start,
}

impl Multiline {
    pub fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms)
    }

    /// Replaces `texts`, which are the lines `numbers`, with the groups that they finish.
    pub(super) fn join(
        &self,
        texts: &mut Texts,
        numbers: RangeInclusive<u64>,
        open: &mut Option<Group>,
    ) {
        let mut joined = Rewritten::default();
        let mut lines = texts.iter().peekable();
        for number in numbers {
            match lines.next_if(|(_, start)| start.line == number) {
                Some((text, start)) => self.take(text, Some(start), open, &mut joined),
                None if texts.frames.oversized.binary_search(&number).is_ok() => {}
                // A blank line is no event, but it can belong to a group or end one.
                None => self.take(b"", None, open, &mut joined),
            }
        }
        drop(lines);
        joined.replace(texts);
    }

    fn take(
        &self,
        line: &[u8],
        start: Option<Start>,
        open: &mut Option<Group>,
        joined: &mut Rewritten,
    ) {
        let mut overflows = false;
        if let Some(mut group) = open.take() {
            let (belongs, goes_on) = match (self.mode, self.condition_pattern.0.is_match(line)) {
                (Mode::ContinueThrough, false) | (Mode::HaltBefore, true) => (false, false),
                (Mode::ContinuePast, false) | (Mode::HaltWith, true) => (true, false),
                _ => (true, true),
            };
            if belongs && group.text.len() + line.len() < MAX_GROUP_BYTES {
                group.text.push(b'\n');
                group.text.extend_from_slice(line);
                return if goes_on {
                    *open = Some(group)
                } else {
                    joined.push(&group.text, group.start)
                };
            }
            if belongs {
                tracing::warn!(
                    "a `multiline` group has reached 4 MiB, and goes on in another event"
                );
            }
            joined.push(&group.text, group.start);
            overflows = goes_on;
        }
        match start {
            Some(start) if overflows || self.start_pattern.0.is_match(line) => {
                *open = Some(Group { text: line.into(), start });
            }
            Some(start) => joined.push(line, start),
            None => {}
        }
    }
}

impl From<Group> for Texts {
    fn from(Group { text, start }: Group) -> Self {
        let (mut texts, mut only) = (Self::default(), Rewritten::default());
        only.push(&text, start);
        only.replace(&mut texts);
        texts
    }
}

impl TryFrom<String> for Expression {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Regex::new(&text).map(Self)
    }
}
