//! Splits a struct's fields off a table.

use serde::de::{Deserializer, Visitor};

use super::DeserializeError;
use crate::{Node, node::Table};

pub(super) struct Extract<'a>(pub &'a mut Node);

impl<'de> Deserializer<'de> for Extract<'_> {
    type Error = DeserializeError;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        let Some(table) = self.0.table_mut() else {
            return self.0.deserialize_struct(name, fields, visitor);
        };
        let entries = fields
            .iter()
            .filter_map(|field| Some((field.to_string(), table.take(field)?)))
            .collect();
        let part = Table { entries, ..Table::default() }.into_node(self.0.location.clone());
        part.deserialize_struct(name, fields, visitor)
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(serde::de::Error::custom("only a struct with named fields can be extracted"))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
