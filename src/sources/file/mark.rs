//! A place in a file, with evidence of what came before it.
//!
//! An offset alone means nothing once a file has been truncated, replaced or copied. So a place
//! also remembers the file's first bytes and the bytes just before it, and counts only in a file
//! that has both.

use std::io;

use crc::{CRC_64_XZ, Crc};
use serde::{Deserialize, Serialize};

use super::content::Content;

/// How many bytes make each half of the evidence. It is part of the checkpoint format.
const WINDOW: usize = 512;

static CHECKSUM: Crc<u64> = Crc::<u64>::new(&CRC_64_XZ);

/// The default is the beginning of any file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Mark {
    pub offset: u64,
    /// How many lines end before it.
    pub lines: u64,
    /// The checksums of the first and of the last bytes before it.
    pub head: u64,
    pub tail: u64,
}

/// The bytes behind a [`Mark`], from which the next one is made.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Trail {
    pub offset: u64,
    head: Vec<u8>,
    tail: Vec<u8>,
}

impl Mark {
    /// The trail that leads to it, if `content` has it.
    pub fn find(&self, content: &mut Content) -> io::Result<Option<Trail>> {
        Ok(Trail::read(content, self.offset)?.filter(|trail| trail.mark(self.lines) == *self))
    }

    /// Every `head` that a mark in `content` can have.
    pub fn heads(content: &mut Content) -> io::Result<Vec<u64>> {
        let mut digest = CHECKSUM.digest();
        let heads = content.peek(0, WINDOW)?.into_iter().map(|byte| {
            digest.update(&[byte]);
            digest.clone().finalize()
        });
        Ok(heads.collect())
    }
}

impl Trail {
    /// What leads to `offset` in `content`, unless it ends sooner.
    pub fn read(content: &mut Content, offset: u64) -> io::Result<Option<Self>> {
        if offset > content.end() {
            return Ok(None);
        }
        let length = offset.min(WINDOW as u64) as usize;
        let head = content.peek(0, length)?.to_vec();
        let tail = content.peek(offset - length as u64, length)?.to_vec();
        Ok((tail.len() == length).then_some(Self { offset, head, tail }))
    }

    pub fn is_in(&self, content: &mut Content) -> io::Result<bool> {
        Ok(Self::read(content, self.offset)?.as_ref() == Some(self))
    }

    pub fn advance(&mut self, bytes: &[u8]) {
        self.offset += bytes.len() as u64;
        self.head.extend_from_slice(&bytes[..bytes.len().min(WINDOW - self.head.len())]);
        let last = &bytes[bytes.len().saturating_sub(WINDOW)..];
        self.tail.drain(..(self.tail.len() + last.len()).saturating_sub(WINDOW));
        self.tail.extend_from_slice(last);
    }

    pub fn mark(&self, lines: u64) -> Mark {
        let (head, tail) = (CHECKSUM.checksum(&self.head), CHECKSUM.checksum(&self.tail));
        Mark { offset: self.offset, lines, head, tail }
    }
}
