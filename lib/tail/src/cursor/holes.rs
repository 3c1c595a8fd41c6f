//! Runs of NULs, which are bytes that have not arrived yet or never will.
//!
//! A file may be allocated before it is written, and on NFS its size can grow before its bytes.
//! Reading waits at such a hole. Only one that stays while data follows is taken as final, as after
//! a power cut or from a writer that kept its offset through a truncation. It is then left out if
//! it begins a line, and is part of the line otherwise.

use std::time::{Duration, Instant};

use memchr::memmem;

use super::Turn;
use crate::{content::Content, lines::Dialect, mark::WINDOW};

/// Fewer NULs than these, with data after them, are text.
const SHORTEST: [u8; 4] = [0; 4];

/// How long a hole with data after it is given to fill.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, Default)]
pub struct Holes {
    /// One that begins before this will stay.
    final_before: u64,
    waiting: Option<Wait>,
}

#[derive(Clone, Copy, Debug)]
struct Wait {
    at: u64,
    /// How far the piece in which it was found had data.
    data_end: u64,
    /// When data was first seen after it, and how far that went.
    followed: Option<(Instant, u64)>,
}

impl Holes {
    pub fn is_waiting(&self) -> bool {
        self.waiting.is_some()
    }

    /// Whether reading waits at `offset`, and nothing is known to come after.
    pub fn is_at_the_last(&self, offset: u64, data_end: u64) -> bool {
        self.waiting.is_some_and(|wait| wait.at == offset && wait.data_end.max(data_end) <= offset)
    }

    /// Decides, before a turn, which holes are final.
    pub fn reconsider(&mut self, examined: u64, content: &Content, turn: &Turn<'_>) {
        let data_end = self.waiting.map_or(0, |wait| wait.data_end).max(turn.data_end);
        let age = turn.now.wall.duration_since(content.stat.modified);
        let mut final_before = 0;
        if content.is_archive() || age.is_ok_and(|age| age >= PATIENCE) {
            final_before = data_end;
        } else if turn.from.lines == 0 && examined == turn.from.offset {
            final_before = data_end.min(examined + 1);
        } else if let Some(wait) = self.waiting.as_mut().filter(|wait| data_end > wait.at) {
            let (since, end) = *wait.followed.get_or_insert((turn.now.steady, data_end));
            final_before = if turn.now.steady - since >= PATIENCE { end } else { 0 };
        }
        let is_whole = content.is_archive();
        self.final_before = if is_whole { u64::MAX } else { self.final_before.max(final_before) };
    }

    /// The length of a final hole at `offset`. `bytes` begin with the window before that.
    pub fn leading(&mut self, bytes: &[u8], offset: u64, dialect: &Dialect) -> Option<u64> {
        let (window, body) = bytes.split_at(offset.min(WINDOW) as usize);
        let length = zeros(body.iter()) / dialect.unit * dialect.unit;
        let is_hole = length >= SHORTEST.len() || (length > 0 && window.ends_with(&SHORTEST));
        let is_left_out = is_hole && offset < self.final_before && can_have_holes(dialect);
        self.waiting.take_if(|_| is_left_out);
        is_left_out.then_some(length as u64)
    }

    /// Where cutting `bytes`, which begin at `base`, has to stop for a hole.
    pub fn find(
        &mut self,
        bytes: &[u8],
        base: u64,
        is_last: bool,
        dialect: &Dialect,
    ) -> Option<u64> {
        let before = self.waiting.take();
        let trailing = is_last.then(|| bytes.len() - zeros(bytes.iter().rev()));
        let starts = memmem::find_iter(bytes, &SHORTEST).chain(trailing);
        let mut starts = starts.map(|start| start.next_multiple_of(dialect.unit));
        let start = starts.find(|&start| {
            let begins_line = || bytes[..start].ends_with(dialect.delimiter());
            start < bytes.len() && (base + start as u64 >= self.final_before || begins_line())
        });
        let at = base + start.filter(|_| can_have_holes(dialect))? as u64;
        if at >= self.final_before {
            let same = before.filter(|wait| wait.at == at);
            let data_end = base + (bytes.len() - zeros(bytes.iter().rev())) as u64;
            let data_end = data_end.max(same.map_or(0, |wait| wait.data_end));
            self.waiting =
                Some(Wait { at, data_end, followed: same.and_then(|wait| wait.followed) });
        }
        Some(at)
    }
}

fn can_have_holes(dialect: &Dialect) -> bool {
    dialect.delimiter().chunks(dialect.unit).all(|unit| zeros(unit.iter()) < unit.len())
}

fn zeros<'a>(bytes: impl Iterator<Item = &'a u8>) -> usize {
    bytes.take_while(|byte| **byte == 0).count()
}
