//! Where a container's log has been read to.
//!
//! The engine offers no offset, only a time for each record. Times repeat (the parts of a long line
//! share one), and the two streams are stamped before they are merged, so that only each stream by
//! itself is in order. A position is therefore a time and a count for each stream.

use std::ops::{Index, IndexMut};

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

pub type Time = DateTime<Utc>;

/// The engine writes a record to its log within this long of stamping it.
pub const DISORDER: TimeDelta = TimeDelta::minutes(1);

/// A container with a TTY has only the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// Lies after a stream's records that are older than `time`, and after `count` of that very time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub time: Time,
    pub count: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PerStream<T> {
    pub stdout: T,
    pub stderr: T,
}

pub type Position = PerStream<Place>;

impl Stream {
    pub const ALL: [Self; 2] = [Self::Stdout, Self::Stderr];
}

impl Place {
    /// Before every record of this time.
    pub fn before(time: Time) -> Self {
        Self { time, count: 0 }
    }

    /// Moves past the next record, which has this time, and returns where that starts.
    pub fn pass(&mut self, time: Time) -> Self {
        let start = if time == self.time { *self } else { Self::before(time) };
        *self = Self { time, count: start.count.saturating_add(1) };
        start
    }
}

impl<T> PerStream<T> {
    pub fn from_fn(mut make: impl FnMut(Stream) -> T) -> Self {
        Self { stdout: make(Stream::Stdout), stderr: make(Stream::Stderr) }
    }
}

impl Position {
    pub fn before(time: Time) -> Self {
        Self::from_fn(|_| Place::before(time))
    }

    /// What to ask the engine for, so that nothing after this position is left out.
    pub fn since(&self) -> Time {
        self.stdout.time.min(self.stderr.time)
    }
}

impl<T> Index<Stream> for PerStream<T> {
    type Output = T;

    fn index(&self, stream: Stream) -> &T {
        match stream {
            Stream::Stdout => &self.stdout,
            Stream::Stderr => &self.stderr,
        }
    }
}

impl<T> IndexMut<Stream> for PerStream<T> {
    fn index_mut(&mut self, stream: Stream) -> &mut T {
        match stream {
            Stream::Stdout => &mut self.stdout,
            Stream::Stderr => &mut self.stderr,
        }
    }
}
