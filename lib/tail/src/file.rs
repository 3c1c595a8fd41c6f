//! One inode, and what it is to the logs.

use std::{
    io,
    time::{Duration, Instant},
};

use crate::{Problem, archive::MAGIC_BYTES, content::Content, id::LogId, mark::Mark, name::Name};

pub struct File {
    pub content: Content,
    pub name: Name,
    pub role: Role,
    /// The furthest place that it is known to have. Once it lacks that, it has been rewritten.
    pub seen: Mark,
    /// When it was found, or last seen to be written or moved.
    pub changed_at: Instant,
    /// When it left the selection.
    pub unlisted_at: Option<Instant>,
    /// The kind of the last problem that was reported of it.
    pub reported: Option<io::ErrorKind>,
}

/// Being written makes any file but a carrier `New`, and being rewritten makes a carrier so.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The next scan decides. It keeps its rank if that has to be put off.
    New(Start, Option<LogId>),
    /// It has nothing to tell it by.
    Empty,
    Carrier(LogId),
    /// It has only what this log has, and takes over if the carrier goes.
    Copy(LogId),
    /// The settings say to skip what it has.
    Skipped,
}

/// Where to begin in a file that turns out to have a log of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    AsConfigured,
    /// After the last line that ends by this offset.
    After(u64),
    /// It is not selected, and was only opened in search of a log.
    Never,
}

/// What has happened to a file's content.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    None,
    /// It has all that it had.
    Grown,
    /// It no longer has this.
    Rewritten(Mark),
}

impl Role {
    pub const FRESH: Self = Self::New(Start::After(0), None);
}

impl File {
    pub fn new(mut content: Content, start: Start, now: Instant) -> io::Result<Self> {
        content.recognise()?;
        let seen = content.probe()?;
        content.rest();
        Ok(Self {
            name: Name::of(&content.path),
            content,
            role: Role::New(start, None),
            seen,
            changed_at: now,
            unlisted_at: (start == Start::Never).then_some(now),
            reported: None,
        })
    }

    pub fn is_listed(&self) -> bool {
        self.unlisted_at.is_none()
    }

    pub fn quiet(&self, now: Instant) -> Duration {
        now - self.changed_at
    }

    /// Finds out what has happened to it. Unless `is_suspect`, its size and time are believed.
    pub fn look(&mut self, is_suspect: bool, now: Instant) -> io::Result<Change> {
        let before = self.content.stat;
        self.content.refresh()?;
        let is_written = self.content.stat.is_written_since(&before);
        // What is written through a memory map changes neither.
        let is_allocated =
            self.role == Role::Empty && before.size > 0 && !self.content.is_archive();
        if !is_written && !is_suspect && !is_allocated {
            return Ok(Change::None);
        }
        let change = self.inspect().inspect_err(|_| self.content.stat = before);
        self.content.rest();
        if is_written {
            self.changed_at = now;
        }
        change
    }

    /// A problem, unless the last one was of the same kind.
    pub fn problem(&mut self, source: io::Error) -> Option<Problem> {
        let is_new = self.reported.replace(source.kind()) != Some(source.kind());
        is_new.then(|| Problem::Unreadable { path: self.content.path.clone(), source })
    }

    fn inspect(&mut self) -> io::Result<Change> {
        if self.content.is_archive() || self.seen.offset < MAGIC_BYTES {
            self.content.recognise()?;
        }
        // Taken first, so that the check of the old mark also vouches for the new.
        let further = self.seen.further(self.content.probe()?);
        if self.content.has(&self.seen)? {
            self.seen = further;
            return Ok(if further.offset == 0 { Change::None } else { Change::Grown });
        }
        self.content.recognise()?;
        Ok(Change::Rewritten(std::mem::replace(&mut self.seen, self.content.probe()?)))
    }
}
