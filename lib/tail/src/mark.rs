//! A place in a log, with evidence of what came before it.
//!
//! An offset alone means nothing once a file has been truncated, replaced or copied. So a place
//! also has checksums of the log's first bytes and of those just before it, and counts only in a
//! file that has both.

use std::ops::Range;

use crc::{CRC_64_XZ, Crc, Table};
use serde::{Deserialize, Serialize};

/// How many bytes make each half of the evidence. It is part of the checkpoint format.
pub const WINDOW: u64 = 512;

static CHECKSUM: Crc<u64, Table<16>> = Crc::<u64, Table<16>>::new(&CRC_64_XZ);

/// The default is the beginning of any log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub offset: u64,
    /// How many lines end before it; 0 in one that is only evidence.
    pub lines: u64,
    /// The checksums of the bytes in [`head`] and [`tail`].
    pub head: u64,
    pub tail: u64,
}

pub fn head(offset: u64) -> Range<u64> {
    0..offset.min(WINDOW)
}

pub fn tail(offset: u64) -> Range<u64> {
    offset.saturating_sub(WINDOW)..offset
}

pub fn checksum(bytes: &[u8]) -> u64 {
    CHECKSUM.checksum(bytes)
}

/// Every [`Mark::head`] that there can be in a log with these first bytes.
pub fn heads(first: &[u8]) -> impl Iterator<Item = u64> {
    let mut digest = CHECKSUM.digest();
    first.iter().map(move |byte| {
        digest.update(&[*byte]);
        digest.clone().finalize()
    })
}

impl Mark {
    pub fn further(self, other: Self) -> Self {
        if other.offset > self.offset { other } else { self }
    }

    /// Whether the two are known to be in different logs without reading either.
    pub fn contradicts(&self, other: &Self) -> bool {
        head(self.offset) == head(other.offset) && self.head != other.head
    }
}
