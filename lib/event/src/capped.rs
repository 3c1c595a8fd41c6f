//! A buffer that takes only so much of one event. Escapes, indentation and repeated names make an
//! event many times longer, so its length cannot be checked only once it has been written.

use std::{
    io,
    ops::{Deref, DerefMut},
};

use snafu::{Snafu, ensure};

/// What is being written has passed its limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Snafu)]
#[snafu(display("it would be longer than the limit of {limit} bytes"))]
pub struct TooLong {
    limit: usize,
}

/// Appends to a buffer, up to a limit.
///
/// A few bytes at a time may be pushed to the buffer directly. Anything that grows with the event
/// goes through [`put`](Self::put), and [`check`](Self::check) has the last word.
#[derive(Debug)]
pub struct Capped<'a> {
    buffer: &'a mut Vec<u8>,
    limit: usize,
    /// The length that the buffer may reach. It drops to zero once something has been refused.
    end: usize,
    has_refused: bool,
}

impl<'a> Capped<'a> {
    /// Lets `buffer` grow by `limit` bytes.
    #[inline]
    pub fn new(buffer: &'a mut Vec<u8>, limit: usize) -> Self {
        Self { end: buffer.len().saturating_add(limit), buffer, limit, has_refused: false }
    }

    /// Lets `buffer` grow as it will.
    pub fn unlimited(buffer: &'a mut Vec<u8>) -> Self {
        Self::new(buffer, usize::MAX)
    }

    /// How many more bytes fit.
    #[inline]
    pub fn room(&self) -> usize {
        self.end.saturating_sub(self.buffer.len())
    }

    /// Announces that at least `bytes` are to come. If they do not fit, nothing else will.
    #[inline]
    pub fn fits(&mut self, bytes: usize) -> Result<(), TooLong> {
        if bytes > self.room() {
            (self.end, self.has_refused) = (0, true);
            return TooLongSnafu { limit: self.limit }.fail();
        }
        Ok(())
    }

    /// Appends `bytes` if they fit.
    #[inline]
    pub fn put(&mut self, bytes: &[u8]) -> Result<(), TooLong> {
        self.fits(bytes.len()).map(|()| self.buffer.extend_from_slice(bytes))
    }

    /// Whether everything so far has been written, within the limit.
    #[inline]
    pub fn check(&self) -> Result<(), TooLong> {
        let limit = self.limit;
        ensure!(!self.has_refused && self.buffer.len() <= self.end, TooLongSnafu { limit });
        Ok(())
    }
}

impl Deref for Capped<'_> {
    type Target = Vec<u8>;

    #[inline]
    fn deref(&self) -> &Vec<u8> {
        self.buffer
    }
}

impl DerefMut for Capped<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Vec<u8> {
        self.buffer
    }
}

impl io::Write for Capped<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.put(bytes).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
