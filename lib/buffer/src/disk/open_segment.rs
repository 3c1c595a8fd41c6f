//! The segment that is being appended to.

use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
};

use super::{
    Directory,
    directory::{is_at, open_private},
};
use crate::{
    format::{self, Header, Position, Segment},
    shared::Pending,
};

/// Small entries share a system call; larger ones are not copied.
const COALESCE_BYTES: usize = 32 << 10;

pub(super) struct OpenSegment {
    pub segment: Segment,
    /// Everything before this is synced, and the file holds nothing after it.
    pub end: Position,
    file: File,
}

impl OpenSegment {
    pub fn create(directory: &Directory, segment: Segment) -> io::Result<Self> {
        Ok(Self {
            segment,
            end: segment.start,
            file: open_private(&segment.path(directory.path()))?,
        })
    }

    pub fn len(&self) -> u64 {
        self.end.bytes - self.segment.start.bytes
    }

    /// Writes and syncs a group of entries. `NotFound` means that somebody has deleted, replaced or
    /// cut the file, so the group must go to another.
    ///
    /// A failure gives the segment up, since after a failed sync the kernel may have dropped the
    /// data and yet report the next sync as a success.
    pub fn append(mut self, directory: &Directory, group: &[Pending]) -> io::Result<Self> {
        match self.write(directory, group) {
            Ok(end) => self.end = end,
            Err(error) => {
                // This only returns the space: nothing past `end` is read in this run, and in the
                // next it is at worst a repeat.
                match self.len() {
                    0 => fs::remove_file(self.segment.path(directory.path())).ok(),
                    _ => self.file.set_len(self.segment.offset(self.end.bytes)).ok(),
                };
                return Err(error);
            }
        }
        Ok(self)
    }

    fn write(&self, directory: &Directory, group: &[Pending]) -> io::Result<Position> {
        let is_new = self.len() == 0;
        let mut out = BufWriter::with_capacity(COALESCE_BYTES, Output(directory, &self.file));
        if is_new {
            out.write_all(&format::preamble())?;
        }
        let mut end = self.end;
        for entry in group {
            let header = Header {
                start: end,
                records: entry.records,
                len: entry.payload.len().try_into().map_err(io::Error::other)?,
                payload_checksum: crc32fast::hash(&entry.payload),
            };
            out.write_all(&header.encode(self.segment.marker))?;
            out.write_all(&entry.payload)?;
            end = header.end();
        }
        out.flush()?;
        self.file.sync_data()?;
        if is_new {
            directory.sync()?;
        }
        let is_whole = self.file.metadata()?.len() >= self.segment.offset(end.bytes);
        if is_whole && is_at(&self.file, &self.segment.path(directory.path()))? {
            Ok(end)
        } else {
            Err(io::ErrorKind::NotFound.into())
        }
    }
}

struct Output<'a>(&'a Directory, &'a File);

impl Write for Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (self.0.write)(self.1, bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
