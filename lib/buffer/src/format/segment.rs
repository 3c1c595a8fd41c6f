//! What a segment's file name says about it.

use std::{
    hash::{BuildHasher, RandomState},
    path::{Path, PathBuf},
};

use super::{PREAMBLE_LEN, Position};

/// A segment ends where the next one starts, and the last one at the synced position.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Segment {
    pub start: Position,
    pub marker: u64,
}

impl Segment {
    pub const SUFFIX: &str = ".segment";

    /// The hasher is keyed from the operating system's randomness, so this cannot be predicted.
    pub fn random_marker() -> u64 {
        RandomState::new().hash_one(())
    }

    pub fn from_file_name(name: &str) -> Option<Self> {
        let mut parts = name.strip_suffix(Self::SUFFIX)?.split('-');
        let mut number = || u64::from_str_radix(parts.next()?, 16).ok();
        let segment =
            Self { start: Position { bytes: number()?, records: number()? }, marker: number()? };
        (segment.file_name() == name).then_some(segment)
    }

    pub fn path(&self, directory: &Path) -> PathBuf {
        directory.join(self.file_name())
    }

    /// Where in the file the byte at `position` of the stream is.
    pub fn offset(&self, position: u64) -> u64 {
        (position - self.start.bytes).saturating_add(PREAMBLE_LEN as u64)
    }

    fn file_name(&self) -> String {
        let Position { bytes, records } = self.start;
        format!("{bytes:016x}-{records:016x}-{:016x}{}", self.marker, Self::SUFFIX)
    }
}
