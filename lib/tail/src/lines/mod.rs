//! From a log's bytes to the texts of events, and to the marks between them.
//!
//! Nothing is carried from one cut to the next: what is unfinished is left in the file and cut
//! again when there is more. So any range can be read again, under any settings.

mod dialect;
mod multiline;
mod texts;

use std::{io, ops::Range};

use bytes::{Bytes, BytesMut};
pub use dialect::{Charset, DelimiterError, Dialect};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use multiline::Joiner;
pub use multiline::Unfinished;
pub use texts::Texts;
use vector_gcp_codec::decode::FrameLimit;
pub use vector_gcp_source::multiline::Multiline;

use crate::mark::{self, Mark, WINDOW};

/// How the files of one source are written.
#[derive(Clone, Debug)]
pub struct Syntax {
    configured: Dialect,
    /// For files that begin with a byte order mark.
    marked: Vec<Dialect>,
    pub(crate) limit: FrameLimit,
    pub(crate) multiline: Option<Multiline>,
}

/// What will not be continued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Nothing,
    Group,
    Log,
}

/// The texts up to a mark.
#[derive(Debug)]
pub struct Cut {
    pub texts: Texts,
    pub to: Mark,
}

/// What a piece of a log comes to.
#[derive(Debug, Default)]
pub struct Cuts {
    pub finished: Vec<Cut>,
    /// The group that begins at the last mark, if one does.
    pub group: Option<Unfinished>,
    pub piece: Piece,
}

/// The bytes of a log from the window before a mark on, in the parts that the framer took.
#[derive(Debug, Default)]
pub struct Piece {
    from: Mark,
    parts: Vec<Bytes>,
}

impl Syntax {
    /// Lines end in `delimiter`, and those over `limit` are left out.
    pub fn new(
        delimiter: &str,
        limit: FrameLimit,
        charset: Charset,
        multiline: Option<Multiline>,
    ) -> Result<Self, DelimiterError> {
        let dialect = |encoding| Dialect::new(encoding, delimiter, limit);
        let marked =
            [UTF_8, UTF_16LE, UTF_16BE].into_iter().map(dialect).collect::<Result<_, _>>()?;
        Ok(Self { configured: dialect(charset.0)?, marked, limit, multiline })
    }

    /// That of a file with this byte order mark.
    pub(crate) fn dialect(&self, marked: Option<&'static Encoding>) -> &Dialect {
        let marked = self.marked.iter().find(|dialect| Some(dialect.encoding) == marked);
        marked.unwrap_or(&self.configured)
    }

    /// Cuts what follows `from`, where `group` was left. `bytes` begin with the window before it.
    pub(crate) fn cut(
        &self,
        dialect: &Dialect,
        (from, group): (Mark, Option<Unfinished>),
        mut bytes: BytesMut,
        ending: Ending,
    ) -> io::Result<Cuts> {
        let window = bytes.split_to(from.offset.min(WINDOW) as usize).freeze();
        let (mut piece, mut finished) = (Piece { from, parts: vec![window] }, Vec::new());
        let mut framer = dialect.framer().after(from.lines);
        let mut joiner = self.multiline.as_ref().map(|multiline| Joiner::new(multiline, group));
        let (mut offset, mut lines) = (from.offset, from.lines);
        while let Some(frames) =
            framer.split(&mut bytes, ending == Ending::Log).map_err(io::Error::other)?
        {
            piece.parts.push(frames.bytes.clone());
            // None in the middle of an overlong line, which is left for when its end is known.
            let Some(ended) = framer.ended() else { break };
            let (length, mut texts) = (frames.bytes.len() as u64, Texts::new(frames, offset));
            dialect.convert(&mut texts);
            joiner.iter_mut().for_each(|joiner| joiner.join(&mut texts, lines + 1..=ended));
            (offset, lines) = (offset + length, ended);
            let to = match joiner.as_ref().and_then(Joiner::start) {
                Some(start) => piece.mark(start.offset, start.line - 1),
                None => piece.mark(offset, lines),
            };
            finished.push(Cut { texts, to });
        }
        piece.parts.push(bytes.freeze());
        let ended = joiner.as_mut().filter(|_| ending != Ending::Nothing).and_then(Joiner::finish);
        finished.extend(ended.map(|texts| Cut { texts, to: piece.mark(offset, lines) }));
        Ok(Cuts { finished, group: joiner.and_then(|joiner| joiner.unfinished()), piece })
    }
}

impl Piece {
    pub fn new(from: Mark, bytes: Bytes) -> Self {
        Self { from, parts: vec![bytes] }
    }

    pub fn mark(&self, offset: u64, lines: u64) -> Mark {
        let checksum = |range| mark::checksum(&self.copy(range));
        let has_head = self.from.offset >= WINDOW;
        let head = if has_head { self.from.head } else { checksum(mark::head(offset)) };
        Mark { offset, lines, head, tail: checksum(mark::tail(offset)) }
    }

    pub fn copy(&self, range: Range<u64>) -> BytesMut {
        let mut copy = BytesMut::with_capacity((range.end - range.start) as usize);
        let mut start = mark::tail(self.from.offset).start;
        for part in &self.parts {
            let within = |offset: u64| offset.saturating_sub(start).min(part.len() as u64) as usize;
            copy.extend_from_slice(&part[within(range.start)..within(range.end)]);
            start += part.len() as u64;
        }
        copy
    }
}
