//! A node as a serde deserializer.

use serde::de::{Deserializer, Error, IntoDeserializer, Unexpected, Visitor};

use super::{
    DeserializeError,
    access::{Entries, Items, Variant},
};
use crate::{Node, format, node::Value};

type Result<T> = std::result::Result<T, DeserializeError>;

impl Node {
    /// A secret is always substituted as a string, so one that stands for a number or a boolean is
    /// converted when that is asked for.
    fn deserialize_scalar<'de, V: Visitor<'de>>(&self, visitor: V) -> Result<V::Value> {
        match self.as_str() {
            Some(text) if self.location.written().contains("SECRET[") => {
                let value = format::plain_scalar(text.trim());
                Node { value, location: self.location.clone() }.deserialize_any(visitor)
            }
            _ => self.deserialize_any(visitor),
        }
    }
}

macro_rules! scalars {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            self.deserialize_scalar(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for &Node {
    type Error = DeserializeError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match &self.value {
            Value::Null => visitor.visit_unit(),
            Value::Bool(value) => visitor.visit_bool(*value),
            Value::Integer(value) => match (u64::try_from(*value), i64::try_from(*value)) {
                (Ok(value), _) => visitor.visit_u64(value),
                (_, Ok(value)) => visitor.visit_i64(value),
                _ => Err(Error::custom("the integer does not fit in 64 bits")),
            },
            Value::Float(value) => visitor.visit_f64(*value),
            Value::String(text) => visitor.visit_str(text),
            Value::List(list) => {
                let mut items = Items(list.iter());
                let value = visitor.visit_seq(&mut items)?;
                match items.0.next() {
                    Some(extra) => Err(DeserializeError::custom("too many items").within(extra)),
                    None => Ok(value),
                }
            }
            Value::Table(table) => {
                visitor.visit_map(Entries { rest: table.entries.iter(), value: None })
            }
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.value {
            Value::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.value {
            Value::Null => visitor.visit_seq(Items([].iter())),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.value {
            Value::Null => visitor.visit_map(Entries::default()),
            // serde would fill a struct's fields from a list, by position.
            Value::List(_) => Err(Error::invalid_type(Unexpected::Seq, &visitor)),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if let Some(table) = self.table()
            && let Some(unknown) = table.entries.keys().find(|key| !fields.contains(&key.as_str()))
        {
            let taken = table.taken.keys().map(String::as_str);
            let known: Vec<_> = taken.chain(fields.iter().copied()).collect();
            return Err(DeserializeError::unknown("key", unknown, &known).within(self));
        }
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if let Some(name) = self.as_str() {
            return visitor.visit_enum(name.into_deserializer());
        }
        match self
            .table()
            .filter(|table| table.entries.len() == 1)
            .and_then(|table| table.entries.first())
        {
            Some((name, entry)) => visitor.visit_enum(Variant(name, entry)),
            None => Err(Error::custom(format!(
                "expected one of `{}`, found {}",
                variants.join("`, `"),
                self.kind()
            ))),
        }
    }

    scalars! {
        deserialize_bool deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_f32
        deserialize_f64
    }

    serde::forward_to_deserialize_any! {
        i128 u128 char str string bytes byte_buf unit unit_struct tuple tuple_struct identifier
        ignored_any
    }
}
