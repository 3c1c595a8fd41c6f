//! Reads on from a mark, a piece at a time, and remembers what it could not finish.
//!
//! What is unfinished stays in the file, so that its size costs no memory.

mod holes;

use std::{io, ops::Range};

use bytes::{Bytes, BytesMut};
use holes::Holes;

use crate::{
    Syntax, Time,
    content::Content,
    lines::{Cut, Cuts, Dialect, Ending, Piece, Texts, Unfinished},
    mark::{self, Mark},
};

/// How much is read in a turn. It doubles for as long as that finishes nothing.
const PIECE_BYTES: u64 = 256 << 10;

/// How much is read to see whether a hole has been filled.
const GLANCE_BYTES: u64 = 4 << 10;

/// The end of a longer line is searched for before the line is read.
const LONG_BYTES: u64 = 8 << 20;

/// So much of what is unfinished is also kept, for the case that its file is truncated.
const KEPT_BYTES: u64 = 64 << 10;

#[derive(Clone, Debug, Default)]
pub struct Cursor {
    /// Nothing between the mark and this is finished.
    examined: u64,
    group: Option<Unfinished>,
    /// The bytes from the window before the mark to `examined`, or none.
    kept: Bytes,
    holes: Holes,
}

/// What a turn has to go by.
pub struct Turn<'a> {
    pub syntax: &'a Syntax,
    pub from: Mark,
    /// How far to read, and what ends there.
    pub goal: u64,
    pub ending: Ending,
    /// How far the file is known to have more than NULs.
    pub data_end: u64,
    pub now: Time,
}

/// What a turn gave.
#[derive(Default)]
pub struct Advance {
    pub cuts: Vec<Cut>,
    /// There is no more to read before the goal.
    pub is_done: bool,
}

impl Cursor {
    pub fn new(mark: &Mark) -> Self {
        Self { examined: mark.offset, ..Self::default() }
    }

    /// Whether a turn could give something that the last did not.
    pub fn has_work(&self, mark: &Mark, end: u64, ending: Ending) -> bool {
        self.examined < end || self.awaits(mark, ending)
    }

    pub fn is_at_a_hole(&self) -> bool {
        self.holes.is_waiting()
    }

    /// Whether `ending` would finish something.
    pub fn awaits(&self, mark: &Mark, ending: Ending) -> bool {
        match ending {
            Ending::Nothing => false,
            Ending::Group => self.group.is_some(),
            Ending::Log => self.examined > mark.offset,
        }
    }

    /// Where the log ends in a file of this size, which is before any NULs that it ends in.
    pub fn end(&self, size: u64, data_end: u64) -> u64 {
        if self.holes.is_at_the_last(self.examined, data_end) { self.examined } else { size }
    }

    pub fn advance(&mut self, content: &mut Content, turn: &Turn<'_>) -> io::Result<Advance> {
        let (dialect, from) = (turn.syntax.dialect(content.encoding), turn.from);
        self.holes.reconsider(self.examined, content, turn);
        let unfinished = self.examined - from.offset;
        let (end, forced) = if unfinished <= LONG_BYTES {
            let more =
                if self.holes.is_waiting() { GLANCE_BYTES } else { PIECE_BYTES.max(unfinished) };
            (turn.goal.clamp(self.examined, self.examined + more), None)
        } else if self.group.is_some() {
            (self.examined, Some(Ending::Group))
        } else {
            let (end, is_ended, is_done) = self.search(content, dialect, turn)?;
            let slack = dialect.delimiter().len() as u64 + 4;
            if !is_ended {
                return Ok(Advance { cuts: Vec::new(), is_done });
            } else if end - from.offset > (turn.syntax.limit.bytes() as u64).saturating_add(slack) {
                return self.skip_line(content, from.lines + 1, end);
            }
            (end, Some(Ending::Log))
        };

        let window = mark::tail(from.offset);
        let mut bytes = content.read(window.start..end)?;
        let Some(body) = bytes.get((window.end - window.start) as usize..) else {
            return Ok(Advance { cuts: Vec::new(), is_done: true });
        };
        if let Some(length) = self.holes.leading(&bytes, from.offset, dialect) {
            let to = Piece::new(from, bytes.freeze()).mark(from.offset + length, from.lines);
            self.pass(&to);
            return Ok(Advance { cuts: vec![Cut { texts: Texts::default(), to }], is_done: false });
        }
        let (end, ending, is_done) = self.limit(body, from.offset..end, content, dialect, turn);
        bytes.truncate((end - window.start) as usize);

        let ending = forced.unwrap_or(ending);
        let Cuts { finished, group, piece } =
            turn.syntax.cut(dialect, (from, self.group), bytes, ending)?;
        let to = finished.last().map_or(from.offset, |cut| cut.to.offset);
        let is_kept = (1..=KEPT_BYTES).contains(&(end - to));
        let kept = if is_kept { piece.copy(mark::tail(to).start..end) } else { BytesMut::new() };
        (self.examined, self.group, self.kept) = (end, group, kept.freeze());
        Ok(Advance { cuts: finished, is_done: is_done && forced.is_none() })
    }

    /// Finishes what is kept, for a log that has no file any more.
    pub fn finish(&mut self, from: Mark, syntax: &Syntax, dialect: &Dialect) -> Vec<Cut> {
        let Self { kept, group, .. } = std::mem::take(self);
        let cut = || syntax.cut(dialect, (from, group), kept[..].into(), Ending::Log);
        let cuts = (!kept.is_empty()).then(cut).and_then(Result::ok).unwrap_or_default().finished;
        self.pass(cuts.last().map_or(&from, |cut| &cut.to));
        cuts
    }

    /// How much of `bytes`, which were read as `range`, may be cut; what ends there; and whether
    /// that is as far as the turn can go.
    fn limit(
        &mut self,
        bytes: &[u8],
        range: Range<u64>,
        content: &Content,
        dialect: &Dialect,
        turn: &Turn<'_>,
    ) -> (u64, Ending, bool) {
        let end = range.start + bytes.len() as u64;
        let is_at_goal = end < range.end || end >= turn.goal;
        let ending = match content.damage() {
            Some(_) => Ending::Nothing,
            None if content.is_archive() => Ending::Log,
            None => turn.ending,
        };
        match self.holes.find(bytes, range.start, is_at_goal, dialect) {
            Some(at) if !self.holes.is_waiting() => (at, Ending::Group, false),
            Some(at) if !self.holes.is_at_the_last(at, turn.data_end) => {
                (at, Ending::Nothing, true)
            }
            Some(at) => (at, ending, true),
            None if is_at_goal => (end, ending, true),
            None => (end, Ending::Nothing, false),
        }
    }

    /// Looks through one more piece for the end of a long line. Returns how far it came, whether
    /// the line ends there, and whether the turn can go no further.
    fn search(
        &mut self,
        content: &mut Content,
        dialect: &Dialect,
        turn: &Turn<'_>,
    ) -> io::Result<(u64, bool, bool)> {
        let start = dialect.resumption(self.examined);
        let range = start..turn.goal.clamp(self.examined, self.examined + PIECE_BYTES);
        let bytes = content.read(range.clone())?;
        let (end, ending, is_done) = self.limit(&bytes, range, content, dialect, turn);
        if let Some(length) = dialect.line_end(&bytes[..(end - start) as usize]) {
            return Ok((start + length as u64, true, false));
        }
        self.examined = self.examined.max(end);
        Ok((end, ending == Ending::Log, is_done))
    }

    fn skip_line(&mut self, content: &mut Content, line: u64, end: u64) -> io::Result<Advance> {
        let Some(to) = content.mark(end, line)? else {
            return Ok(Advance { cuts: Vec::new(), is_done: true });
        };
        let mut texts = Texts::default();
        texts.frames.oversized.push(line);
        self.pass(&to);
        Ok(Advance { cuts: vec![Cut { texts, to }], is_done: false })
    }

    fn pass(&mut self, to: &Mark) {
        (self.examined, self.kept) = (to.offset, Bytes::new());
    }
}
