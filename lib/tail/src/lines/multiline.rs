//! Applies `multiline` to a file's lines.

use std::ops::RangeInclusive;

use vector_gcp_source::multiline::{self, Multiline};

use super::texts::{Rewritten, Start, Texts};

/// A group that is left in the log, to be joined again from its first line when there is more.
/// That line need not match `start_pattern`, as the group may be the rest of a longer one.
#[derive(Clone, Copy, Debug)]
pub struct Unfinished;

pub(super) struct Joiner<'a> {
    rules: &'a Multiline,
    group: multiline::Joiner<Start>,
}

impl<'a> Joiner<'a> {
    pub fn new(rules: &'a Multiline, group: Option<Unfinished>) -> Self {
        Self { rules, group: multiline::Joiner::new(group.is_some()) }
    }

    /// Where the open group begins.
    pub fn start(&self) -> Option<Start> {
        self.group.start().copied()
    }

    pub fn unfinished(&self) -> Option<Unfinished> {
        self.start().map(|_| Unfinished)
    }

    /// Replaces `texts`, which are the lines `numbers`, with the groups that they finish.
    pub fn join(&mut self, texts: &mut Texts, numbers: RangeInclusive<u64>) {
        let mut joined = Rewritten::default();
        let mut lines = texts.iter().peekable();
        for number in numbers {
            let emit = |text: &[u8], start| joined.push(text, start);
            match lines.next_if(|(_, start)| start.line == number) {
                Some((text, start)) => self.group.take(self.rules, text, Some(start), emit),
                None if texts.frames.oversized.binary_search(&number).is_ok() => {}
                None => self.group.take(self.rules, b"", None, emit),
            }
        }
        drop(lines);
        joined.replace(texts);
    }

    pub fn finish(&mut self) -> Option<Texts> {
        let ((text, start), mut texts) = (self.group.finish()?, Texts::default());
        let mut only = Rewritten::default();
        only.push(&text, start);
        only.replace(&mut texts);
        Some(texts)
    }
}
