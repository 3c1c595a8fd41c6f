//! Reads one file in order and cuts it into texts. It keeps only what is still unfinished.

use std::{io, sync::Arc};

use bytes::BytesMut;
use vector_gcp_codec::decode::{Frame, Framer, Frames};

use super::{Syntax, Texts, multiline::Group};
use crate::sources::file::{
    content::Content,
    mark::{Mark, Trail},
};

const READ_BYTES: u64 = 256 << 10;
const PREVIEW_BYTES: u64 = 16 << 10;

pub struct Cutter {
    syntax: Arc<Syntax>,
    framer: Framer,
    /// Before the first text that has not been handed out.
    mark: Mark,
    /// Up to what the framer has taken, and how many lines ended there.
    trail: Trail,
    lines: u64,
    unframed: BytesMut,
    group: Option<Group>,
    /// The first bytes and the lines in them, which stand in for the trail until the first read.
    preview: Option<(Trail, u64)>,
}

/// The texts between two marks.
#[derive(Debug)]
pub struct Cut {
    pub texts: Texts,
    pub from: Mark,
    pub to: Mark,
    /// The first line that was not valid in its character set.
    pub malformed: Option<u64>,
}

/// What will not be continued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Nothing,
    Group,
    File,
}

impl Cutter {
    /// Begins after `trail`, in which so many `lines` end.
    pub fn new(syntax: &Arc<Syntax>, trail: Trail, lines: u64) -> Self {
        let (framer, mark) = (syntax.framer.clone().after(lines), trail.mark(lines));
        Self {
            syntax: Arc::clone(syntax),
            framer,
            mark,
            trail,
            lines,
            unframed: BytesMut::new(),
            group: None,
            preview: None,
        }
    }

    /// The end of the last line that ends within the first `length` bytes of `content`.
    pub fn skip(syntax: &Arc<Syntax>, content: &mut Content, length: u64) -> io::Result<Mark> {
        let mut cutter = Self::new(syntax, Trail::default(), 0);
        while cutter.read(content, length)? > 0 {
            while let Some(frames) = cutter.split(false)? {
                cutter.pass(&frames.bytes);
            }
        }
        Ok(cutter.mark)
    }

    /// How far the file has been read.
    pub fn offset(&self) -> u64 {
        self.trail.offset + self.unframed.len() as u64
    }

    /// The furthest that is known of the file, and how many lines end in it.
    pub fn seen(&self) -> (Trail, u64) {
        self.preview.clone().filter(|_| self.offset() == 0).unwrap_or_else(|| {
            let mut seen = self.trail.clone();
            seen.advance(&self.unframed);
            (seen, self.lines)
        })
    }

    /// Looks into a file that has not had its turn yet, so that a truncation before then shows.
    /// Returns whether these are the first bytes that it has been seen to have.
    pub fn preview(&mut self, content: &mut Content) -> io::Result<bool> {
        let is_first = self.preview.is_none();
        if self.offset() > 0 || content.stat.size == 0 || content.is_gzip {
            return Ok(false);
        }
        let ((known, _), length) = (self.seen(), content.stat.size.min(PREVIEW_BYTES));
        if known.offset >= length {
            return Ok(false);
        }
        let (mut trail, bytes) = (Trail::default(), content.peek(0, length as usize)?);
        trail.advance(&bytes);
        if known.is_in(content)? {
            self.preview = Some((trail, memchr::memchr_iter(b'\n', &bytes).count() as u64));
        }
        Ok(is_first)
    }

    /// Whether `ending` would finish something.
    pub fn awaits(&self, ending: Ending) -> bool {
        match ending {
            Ending::Nothing => false,
            Ending::Group => self.group.is_some(),
            Ending::File => self.offset() > self.mark.offset,
        }
    }

    /// Reads one piece of what lies before `goal`, and returns its length.
    pub fn read(&mut self, content: &mut Content, goal: u64) -> io::Result<usize> {
        let length = goal.saturating_sub(self.offset()).min(READ_BYTES) as usize;
        content.read(self.offset(), length, &mut self.unframed)
    }

    /// Forgets what was read after `offset` and has not been cut.
    pub fn unread(&mut self, offset: u64) {
        self.unframed.truncate(offset.saturating_sub(self.trail.offset) as usize);
    }

    /// Hands out all that is finished.
    pub fn cut(&mut self, ending: Ending, cuts: &mut Vec<Cut>) -> io::Result<()> {
        let taken = self.trail.offset;
        while let Some(frames) = self.split(ending == Ending::File)? {
            cuts.push(self.take(frames));
        }
        if let Some(group) = self.group.take_if(|_| ending != Ending::Nothing) {
            let from = self.mark;
            self.pass(&[]);
            cuts.push(Cut { texts: group.into(), from, to: self.mark, malformed: None });
        }
        if self.trail.offset > taken {
            // A copy, so that the buffer goes when its events do.
            self.unframed = BytesMut::from(&self.unframed[..]);
        }
        Ok(())
    }

    fn split(&mut self, at_end: bool) -> io::Result<Option<Frames>> {
        if self.trail.offset == 0 {
            self.syntax.charset.check(&self.unframed)?;
        }
        if self.lines == 0 && !self.syntax.charset.is_wide() && self.unframed.starts_with(&[0]) {
            // A writer that does not append leaves a hole where the file was truncated.
            let hole = self.unframed.iter().take_while(|byte| **byte == 0).count();
            return Ok(Some(Frames {
                bytes: self.unframed.split_to(hole).freeze(),
                ..Frames::default()
            }));
        }
        self.framer.split(&mut self.unframed, at_end).map_err(io::Error::other)
    }

    fn take(&mut self, frames: Frames) -> Cut {
        let (from, base, bytes) = (self.mark, self.trail.offset, frames.bytes.clone());
        // The first line begins before its byte order mark.
        let offset =
            |frame: &Frame| if frame.number == 1 { base } else { base + frame.range.start as u64 };
        let mut texts = Texts { offsets: frames.frames.iter().map(offset).collect(), frames };
        let malformed = self.syntax.charset.convert(&mut texts);
        if let Some((multiline, ended)) = self.syntax.multiline.as_ref().zip(self.framer.ended()) {
            multiline.join(&mut texts, self.lines + 1..=ended, &mut self.group);
        }
        self.pass(&bytes);
        Cut { texts, from, to: self.mark, malformed }
    }

    /// Moves past bytes that the framer has taken. The mark stays before anything unfinished.
    fn pass(&mut self, mut bytes: &[u8]) {
        let start = self.group.as_ref().map(|group| group.start);
        if let Some(start) = start.filter(|start| start.offset >= self.trail.offset) {
            let (before, rest) = bytes.split_at((start.offset - self.trail.offset) as usize);
            self.trail.advance(before);
            (self.mark, bytes) = (self.trail.mark(start.line - 1), rest);
        }
        self.trail.advance(bytes);
        self.lines = self.framer.ended().unwrap_or(self.lines);
        if start.is_none() && self.framer.ended().is_some() {
            self.mark = self.trail.mark(self.lines);
        }
    }
}
