//! Cuts the engine's answer into records: a timestamp, a space and at most one line.

use bytes::{Buf, BytesMut};
use chrono::DateTime;
use memchr::{memchr, memmem};
use snafu::{OptionExt, Snafu, ensure};

use super::position::{Stream, Time};

/// The engine cuts a longer line into records of this size, or of its log driver's larger one.
pub const PART_BYTES: usize = 16 << 10;
const MAX_RECORD_BYTES: usize = 4 << 20;
const HEADER_BYTES: usize = 8;
/// With a zone's offset, and the space.
const MAX_STAMP_BYTES: usize = 36;

pub struct Record<'a> {
    pub stream: Stream,
    pub time: Time,
    /// With its line's end, if it has that.
    pub text: &'a [u8],
}

#[derive(Debug, Snafu)]
pub enum RecordError {
    #[snafu(display("the engine sent {text:?} in place of a log record"))]
    Unstamped { text: String },
    #[snafu(display("the engine sent a log record of more than 4 MiB"))]
    Oversized,
}

/// The records of one answer.
pub struct Records {
    /// Without a TTY, each record has a header with its stream and length.
    has_tty: bool,
    buffer: BytesMut,
    /// The offsets in `buffer` at which a piece began, kept only for a TTY.
    seams: Vec<usize>,
}

impl Records {
    pub fn new(has_tty: bool) -> Self {
        Self { has_tty, buffer: BytesMut::new(), seams: Vec::new() }
    }

    /// Takes the next piece of the answer, and hands over the records that it completes.
    pub fn feed(
        &mut self,
        piece: &[u8],
        mut take: impl FnMut(Record<'_>),
    ) -> Result<(), RecordError> {
        if self.has_tty && !self.buffer.is_empty() {
            self.seams.push(self.buffer.len());
        }
        self.buffer.extend_from_slice(piece);
        while let Some((record, length)) = if self.has_tty { self.raw()? } else { self.framed()? } {
            take(record);
            self.buffer.advance(length);
            self.seams.retain(|&seam| seam > length);
            self.seams.iter_mut().for_each(|seam| *seam -= length);
        }
        ensure!(self.buffer.len() <= MAX_RECORD_BYTES, OversizedSnafu);
        Ok(())
    }

    /// The last record of an answer that is complete, if only its end shows that record to be so.
    pub fn last(&self) -> Result<Option<Record<'_>>, RecordError> {
        let rest = (!self.buffer.is_empty()).then(|| record(Stream::Stdout, &self.buffer));
        rest.transpose()
    }

    fn framed(&self) -> Result<Option<(Record<'_>, usize)>, RecordError> {
        let Some(&[kind, _, _, _, a, b, c, d]) = self.buffer.first_chunk() else { return Ok(None) };
        let end = HEADER_BYTES + u32::from_be_bytes([a, b, c, d]) as usize;
        let Some(body) = self.buffer.get(HEADER_BYTES..end) else { return Ok(None) };
        // The engine's own errors come as a third stream, without a timestamp.
        Ok(Some((record(if kind == 2 { Stream::Stderr } else { Stream::Stdout }, body)?, end)))
    }

    /// Nothing frames these. One that lacks a line's end is followed at once by the next timestamp:
    /// the same, if the line goes on, or a later one, if the container was started again. A line may
    /// quote a time too, but the engine writes each record by itself, so that it begins a piece.
    fn raw(&self) -> Result<Option<(Record<'_>, usize)>, RecordError> {
        let line_end = memchr(b'\n', &self.buffer).map(|at| at + 1);
        let line = &self.buffer[..line_end.unwrap_or(self.buffer.len())];
        if line_end.is_none() && line.len() < MAX_STAMP_BYTES {
            return Ok(None);
        }
        let Record { stream, time, text } = record(Stream::Stdout, line)?;
        let stamp = &line[..line.len() - text.len()];
        let repeat = text.get(PART_BYTES..).and_then(|rest| memmem::find(rest, stamp));
        let repeat = repeat.map(|at| stamp.len() + PART_BYTES + at);
        let is_later = |rest: &[u8]| stamped(rest).is_some_and(|(next, _)| next >= time);
        let mut seams = self.seams.iter().copied().filter(|&seam| seam >= stamp.len());
        let restart = seams.find(|&seam| line.get(seam..).is_some_and(is_later));
        let end = [repeat, restart, line_end].into_iter().flatten().min();
        Ok(end.map(|end| (Record { stream, time, text: &line[stamp.len()..end] }, end)))
    }
}

fn record(stream: Stream, bytes: &[u8]) -> Result<Record<'_>, RecordError> {
    let (time, text) = stamped(bytes).with_context(|| UnstampedSnafu {
        text: String::from_utf8_lossy(&bytes[..bytes.len().min(200)]).trim_end().to_owned(),
    })?;
    Ok(Record { stream, time, text })
}

fn stamped(bytes: &[u8]) -> Option<(Time, &[u8])> {
    let space = memchr(b' ', &bytes[..bytes.len().min(MAX_STAMP_BYTES)])?;
    let time = DateTime::parse_from_rfc3339(str::from_utf8(&bytes[..space]).ok()?).ok()?;
    Some((time.to_utc(), &bytes[space + 1..]))
}
