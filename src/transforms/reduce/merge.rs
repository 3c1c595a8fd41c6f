//! How the values of one field become one.

use std::cmp::Ordering;

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_event::detach;
use vrl::{prelude::NotNan, value::Value};

use super::size::Size;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    Discard,
    Retain,
    Sum,
    Max,
    Min,
    Array,
    Concat,
    ConcatNewline,
    ConcatRaw,
    ShortestArray,
    LongestArray,
    FlatUnique,
}

/// The values so far. It shares no memory with the events that they came from.
pub enum Merged {
    One(Value),
    Text(Vec<u8>),
    Items(Vec<Value>),
    Unique(Box<IndexSet<Value>>),
}

/// A value that its field's strategy cannot take, and that is left out.
pub struct Unfit;

impl Strategy {
    /// Takes a field's first value.
    pub fn begin(self, value: Value, size: &mut Size) -> Result<Merged, Unfit> {
        let mut merged = match (self, &value) {
            (Self::Discard | Self::Retain, _)
            | (Self::Sum | Self::Max | Self::Min, Value::Integer(_) | Value::Float(_))
            | (Self::ShortestArray | Self::LongestArray, Value::Array(_)) => {
                return Ok(Merged::One(kept(value, size)));
            }
            (Self::Array, _) | (Self::Concat, Value::Array(_)) => Merged::Items(Vec::new()),
            (Self::FlatUnique, _) => Merged::Unique(Box::default()),
            (Self::Concat | Self::ConcatNewline | Self::ConcatRaw, _) => {
                let text = value.as_bytes().ok_or(Unfit)?;
                *size += Size::of(&value);
                return Ok(Merged::Text(text.to_vec()));
            }
            _ => return Err(Unfit),
        };
        self.add(&mut merged, value, size).map(|()| merged)
    }

    /// Takes a further value.
    pub fn add(self, merged: &mut Merged, value: Value, size: &mut Size) -> Result<(), Unfit> {
        match merged {
            Merged::One(own) if self == Self::Sum => *own = sum(own, &value).ok_or(Unfit)?,
            Merged::One(own) => {
                if self.prefers(&value, own).ok_or(Unfit)? {
                    let stays_float = matches!(self, Self::Max | Self::Min) && own.is_float();
                    let number = float(&value).filter(|_| stays_float);
                    let value = number.map_or(value, Value::from_f64_or_zero);
                    *size -= Size::of(own);
                    *own = kept(value, size);
                }
            }
            Merged::Text(own) => {
                let (text, before) = (value.as_bytes().ok_or(Unfit)?, own.len());
                own.extend(self.separator());
                own.extend_from_slice(text);
                *size += Size::text(own.len() - before);
            }
            Merged::Items(own) => match value {
                Value::Array(items) if self == Self::Concat => {
                    own.extend(items.into_iter().map(|item| kept(item, size)));
                }
                value => own.push(kept(value, size)),
            },
            Merged::Unique(own) => {
                let items = match value {
                    Value::Array(items) => items,
                    Value::Object(fields) => fields.into_values().collect(),
                    value => vec![value],
                };
                for item in items {
                    if !own.contains(&item) {
                        own.insert(kept(item, size));
                    }
                }
            }
        }
        Ok(())
    }

    fn prefers(self, new: &Value, own: &Value) -> Option<bool> {
        let length = |value: &Value| value.as_array().map(<[_]>::len);
        Some(match self {
            Self::Retain => !new.is_null(),
            Self::Max => compare(new, own)?.is_gt(),
            Self::Min => compare(new, own)?.is_lt(),
            Self::LongestArray => length(new)? > length(own)?,
            Self::ShortestArray => length(new)? < length(own)?,
            _ => false,
        })
    }

    fn separator(self) -> Option<u8> {
        match self {
            Self::Concat => Some(b' '),
            Self::ConcatNewline => Some(b'\n'),
            _ => None,
        }
    }
}

impl From<Merged> for Value {
    fn from(merged: Merged) -> Self {
        match merged {
            Merged::One(value) => value,
            Merged::Text(text) => Self::Bytes(text.into()),
            Merged::Items(items) => Self::Array(items),
            Merged::Unique(items) => Self::Array(items.into_iter().collect()),
        }
    }
}

/// A value that a group keeps: copied out of its batch, and counted.
pub fn kept(mut value: Value, size: &mut Size) -> Value {
    detach(&mut value);
    *size += Size::of(&value);
    value
}

fn float(value: &Value) -> Option<f64> {
    match value {
        Value::Integer(number) => Some(*number as f64),
        Value::Float(number) => Some(**number),
        _ => None,
    }
}

/// An integer for as long as one can hold it.
pub fn sum(a: &Value, b: &Value) -> Option<Value> {
    let whole = a.as_integer().zip(b.as_integer()).and_then(|(a, b)| a.checked_add(b));
    whole.map(Value::Integer).or_else(|| {
        let sum = NotNan::new(float(a)? + float(b)?).ok();
        sum.filter(|sum| sum.is_finite()).map(Value::Float)
    })
}

fn compare(a: &Value, b: &Value) -> Option<Ordering> {
    match (a, b) {
        (Value::Integer(a), Value::Integer(b)) => Some(a.cmp(b)),
        _ => float(a)?.partial_cmp(&float(b)?),
    }
}
