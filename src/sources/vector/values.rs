//! Reads Vector's `Value` messages straight into VRL values, whose strings share the request.

use bytes::Bytes;
use chrono::{DateTime, Utc};
use snafu::{OptionExt, ensure};
use vrl::value::{ObjectMap, Value};

use super::wire::{
    Field, Fields, NameSnafu, NotANumberSnafu, SyntaxSnafu, TimestampSnafu, TooDeepSnafu,
    TooManyValuesSnafu, WireError,
};
use vector_gcp_net::http::limits;

/// Reads the values of one event. Every message that it is given lies within `owner`.
pub struct Values<'a> {
    owner: &'a Bytes,
    /// How many more the event may have.
    allowance: usize,
}

impl<'a> Values<'a> {
    pub fn new(owner: &'a Bytes) -> Self {
        Self { owner, allowance: limits::VALUES }
    }

    /// A `Value` that lies within `depth` objects or arrays. One of no known kind is null.
    pub fn value(&mut self, message: &[u8], depth: usize) -> Result<Value, WireError> {
        self.spend(1)?;
        let (mut fields, mut value) = (Fields(message), Value::Null);
        while let Some(field) = fields.next()? {
            value = match field {
                (1, Field::Bytes(text)) => Value::Bytes(self.owner.slice_ref(text)),
                (2, Field::Bytes(time)) => Value::Timestamp(timestamp(time)?),
                (4, Field::Varint(number)) => Value::Integer(number as i64),
                (5, Field::Fixed64(bits)) => {
                    Value::Float(f64::from_bits(bits).try_into().ok().context(NotANumberSnafu)?)
                }
                (6, Field::Varint(flag)) => Value::Boolean(flag != 0),
                (7, Field::Bytes(entries)) => self.object(entries, depth)?,
                (8, Field::Bytes(items)) => self.array(items, depth)?,
                (9, Field::Varint(_)) => Value::Null,
                (1 | 2 | 4..=9, _) => return SyntaxSnafu.fail(),
                _ => continue,
            };
        }
        Ok(value)
    }

    /// A message whose field 1 is a map of `Value`s: a `ValueMap`, a `Log` or a `Trace`.
    pub fn object(&mut self, message: &[u8], depth: usize) -> Result<Value, WireError> {
        ensure!(depth < limits::DEPTH, TooDeepSnafu);
        self.spend(limits::OBJECT_WEIGHT)?;
        let (mut entries, mut object) = (Fields(message), ObjectMap::new());
        while let Some(entry) = entries.next_item()? {
            let [name, value] = Fields(entry).last()?.map(Option::unwrap_or_default);
            let name = str::from_utf8(name).ok().context(NameSnafu)?;
            object.insert(name.into(), self.value(value, depth + 1)?);
        }
        Ok(Value::Object(object))
    }

    fn array(&mut self, message: &[u8], depth: usize) -> Result<Value, WireError> {
        ensure!(depth < limits::DEPTH, TooDeepSnafu);
        let (mut items, mut array) = (Fields(message), Vec::new());
        while let Some(item) = items.next_item()? {
            array.push(self.value(item, depth + 1)?);
        }
        Ok(Value::Array(array))
    }

    fn spend(&mut self, values: usize) -> Result<(), WireError> {
        self.allowance = self.allowance.checked_sub(values).context(TooManyValuesSnafu)?;
        Ok(())
    }
}

/// A `google.protobuf.Timestamp`.
pub fn timestamp(message: &[u8]) -> Result<DateTime<Utc>, WireError> {
    let (mut fields, mut seconds, mut nanos) = (Fields(message), 0, 0);
    while let Some(field) = fields.next()? {
        match field {
            (1, Field::Varint(value)) => seconds = value as i64,
            (2, Field::Varint(value)) => nanos = value.try_into().unwrap_or(u32::MAX),
            _ => {}
        }
    }
    DateTime::from_timestamp(seconds, nanos).context(TimestampSnafu)
}
