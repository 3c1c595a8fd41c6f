//! Finds the intact entries in a segment, whatever lies between them.

use std::{fs::File, io, ops::Range, os::unix::fs::FileExt, path::Path};

use bytes::Bytes;
use memchr::memmem;

use crate::format::{Header, PREAMBLE_LEN, Segment};

const SEARCH_WINDOW: usize = 64 << 10;

pub(super) struct Scanner {
    file: File,
    segment: Segment,
    /// Byte positions in the stream; the end is never past that of the file.
    pub unread: Range<u64>,
}

impl Scanner {
    pub fn open(directory: &Path, segment: Segment, range: Range<u64>) -> io::Result<Self> {
        let file = File::open(segment.path(directory))?;
        let found = file.metadata()?;
        let stored = if found.is_file() { found.len() } else { 0 };
        let stored = stored.saturating_sub(PREAMBLE_LEN as u64);
        let end = range.end.min(segment.start.bytes.saturating_add(stored));
        Ok(Self { file, segment, unread: range.start..end })
    }

    pub fn next_entry(&mut self) -> io::Result<Option<(Header, Bytes)>> {
        while let Some(header) = self.next_header()? {
            let payload =
                self.read(header.start.bytes + Header::LEN as u64, header.len as usize)?;
            self.unread.start = header.end().bytes;
            if crc32fast::hash(&payload) == header.payload_checksum {
                return Ok(Some((header, payload.into())));
            }
        }
        Ok(None)
    }

    fn next_header(&mut self) -> io::Result<Option<Header>> {
        let marker = self.segment.marker;
        // Unless there is damage, the header is right here.
        let mut window_len = Header::LEN;
        while self.unread.end.saturating_sub(self.unread.start) >= Header::LEN as u64 {
            let Range { start, end } = self.unread;
            let window = self.read(start, (end - start).min(window_len as u64) as usize)?;
            let header = memmem::find_iter(&window, &marker.to_le_bytes())
                .filter_map(|at| Header::decode(&window[at..], marker, start + at as u64))
                .find(|header| header.end().bytes <= end);
            if header.is_some() {
                return Ok(header);
            }
            // Windows overlap, so that a header across their border is whole in the next.
            self.unread.start += (window.len() - Header::LEN + 1) as u64;
            window_len = SEARCH_WINDOW;
        }
        Ok(None)
    }

    fn read(&self, position: u64, len: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        self.file.read_exact_at(&mut bytes, self.segment.offset(position))?;
        Ok(bytes)
    }
}
