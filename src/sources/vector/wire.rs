//! Walks a protobuf message's fields without copying them.

use snafu::{OptionExt, Snafu};

use vector_gcp_net::http::limits;

/// Why bytes are not an event.
#[derive(Debug, Snafu)]
#[snafu(visibility(pub))]
pub enum WireError {
    #[snafu(display("not valid protobuf"))]
    Syntax,
    #[snafu(display("neither a log, a metric nor a trace"))]
    NoEvent,
    #[snafu(display("a metric without a sound value"))]
    NoMetricValue,
    #[snafu(display("not valid: a field's name is not UTF-8"))]
    Name,
    #[snafu(display("not valid: a number is NaN"))]
    NotANumber,
    #[snafu(display("not valid: a timestamp is out of range"))]
    Timestamp,
    #[snafu(display("nested more than {} levels deep", limits::DEPTH))]
    TooDeep,
    #[snafu(display("over the limit of {} values", limits::VALUES))]
    TooManyValues,
}

/// A field's content, by wire type.
#[derive(Clone, Copy)]
pub enum Field<'a> {
    Varint(u64),
    Fixed64(u64),
    Bytes(&'a [u8]),
    Fixed32,
}

/// What is left of a message.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    /// The next field and its number.
    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<(u64, Field<'a>)>, WireError> {
        if self.0.is_empty() { Ok(None) } else { self.field().context(SyntaxSnafu).map(Some) }
    }

    /// The last length-delimited field of each number from 1 to `N`.
    #[inline]
    pub fn last<const N: usize>(mut self) -> Result<[Option<&'a [u8]>; N], WireError> {
        let mut found = [None; N];
        while let Some((number, field)) = self.next()? {
            if let (Some(slot), Field::Bytes(bytes)) = (found.get_mut(number as usize - 1), field) {
                *slot = Some(bytes);
            }
        }
        Ok(found)
    }

    /// The next item of the repeated message field number 1.
    #[inline]
    pub fn next_item(&mut self) -> Result<Option<&'a [u8]>, WireError> {
        loop {
            match self.next()? {
                Some((1, Field::Bytes(item))) => return Ok(Some(item)),
                Some((1, _)) => return SyntaxSnafu.fail(),
                Some(_) => {}
                None => return Ok(None),
            }
        }
    }

    #[inline]
    fn field(&mut self) -> Option<(u64, Field<'a>)> {
        let key = self.varint().filter(|key| (8..=u32::MAX.into()).contains(key))?;
        let field = match key & 7 {
            0 => Field::Varint(self.varint()?),
            1 => Field::Fixed64(u64::from_le_bytes(self.take(8)?.try_into().ok()?)),
            2 => {
                let length = self.varint()?.try_into().ok()?;
                Field::Bytes(self.take(length)?)
            }
            5 => self.take(4).map(|_| Field::Fixed32)?,
            _ => return None,
        };
        Some((key >> 3, field))
    }

    #[inline]
    fn varint(&mut self) -> Option<u64> {
        prost::encoding::decode_varint(&mut self.0).ok()
    }

    #[inline]
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }
}
