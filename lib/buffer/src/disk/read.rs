//! Reads a part of the stream, accounting for every byte of it as an entry or as a loss.

use std::{
    io::{self, ErrorKind},
    ops::Range,
    path::Path,
    thread,
};

use bytes::Bytes;

use super::{SHORTAGE_RETRY, scanner::Scanner};
use crate::{
    Damage, Usage,
    damage::Kind,
    error::is_shortage,
    format::{Position, Segment},
};

/// One call reads about this much, unless a single entry is larger.
const CHUNK_BYTES: u64 = 1 << 20;

/// What lies between the end of the stretch before and `end`.
pub(crate) struct Stretch {
    pub end: Position,
    pub content: Content,
}

pub(crate) enum Content {
    Entry { bytes: Bytes, records: u32 },
    Lost(Damage),
}

/// Reads from the start of `range`, which `segment` should hold. No stretches mean "ask again".
///
/// The file is not kept open between calls, which would keep its space in use once it is deleted.
pub(crate) fn read(
    directory: &Path,
    segment: Option<Segment>,
    range: Range<Position>,
) -> io::Result<Vec<Stretch>> {
    match read_stretches(directory, segment, range) {
        // The second means that the file was cut while it was being read.
        Err(error) if is_shortage(&error) || error.kind() == ErrorKind::UnexpectedEof => {
            thread::sleep(SHORTAGE_RETRY);
            Ok(Vec::new())
        }
        read => read,
    }
}

fn read_stretches(
    directory: &Path,
    segment: Option<Segment>,
    range: Range<Position>,
) -> io::Result<Vec<Stretch>> {
    let lost = |kind, start: Position, end| {
        let Usage { bytes, records } = Usage::between(start, end);
        let (file, offset) = match segment {
            Some(segment) => (segment.path(directory), segment.offset(start.bytes)),
            None => (directory.to_owned(), 0),
        };
        Stretch { end, content: Content::Lost(Damage { file, offset, bytes, records, kind }) }
    };
    let bytes = range.start.bytes..range.end.bytes;
    let mut scanner = match segment.map(|segment| Scanner::open(directory, segment, bytes)) {
        Some(Ok(scanner)) => scanner,
        Some(Err(error)) if error.kind() != ErrorKind::NotFound => return Err(error),
        _ => return Ok(vec![lost(Kind::Missing, range.start, range.end)]),
    };
    let mut stretches = Vec::new();
    let mut position = range.start;
    while position < range.end && position.bytes - range.start.bytes < CHUNK_BYTES {
        let kind = if scanner.unread.is_empty() { Kind::Missing } else { Kind::Corrupt };
        let Some((header, bytes)) = scanner.next_entry()? else {
            stretches.push(lost(kind, position, range.end));
            break;
        };
        if header.start.bytes > position.bytes {
            stretches.push(lost(kind, position, header.start));
        }
        position = header.end();
        stretches.push(Stretch {
            end: position,
            content: Content::Entry { bytes, records: header.records },
        });
    }
    Ok(stretches)
}
