//! Hands serde the children of a node. An error gets its place here, at the innermost child, which
//! also covers the errors of `try_from` types, raised after the child has been read.

use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor,
};

use super::DeserializeError;
use crate::{
    Node,
    node::{Entry, Value},
    source::Location,
};

type Result<T> = std::result::Result<T, DeserializeError>;

fn child<'de, S: DeserializeSeed<'de>>(seed: S, node: &Node) -> Result<S::Value> {
    seed.deserialize(node).map_err(|error| error.within(node))
}

fn key<'de, S: DeserializeSeed<'de>>(seed: S, name: &str, location: &Location) -> Result<S::Value> {
    child(seed, &Node { value: Value::String(name.to_owned()), location: location.clone() })
}

pub(super) struct Items<'a>(pub std::slice::Iter<'a, Node>);

impl<'de> SeqAccess<'de> for Items<'_> {
    type Error = DeserializeError;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.0.next().map(|item| child(seed, item)).transpose()
    }
}

#[derive(Default)]
pub(super) struct Entries<'a> {
    pub rest: indexmap::map::Iter<'a, String, Entry>,
    pub value: Option<&'a Node>,
}

impl<'de> MapAccess<'de> for Entries<'_> {
    type Error = DeserializeError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some((name, entry)) = self.rest.next() else {
            return Ok(None);
        };
        self.value = Some(&entry.value);
        key(seed, name, &entry.key).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        child(
            seed,
            self.value.take().ok_or_else(|| Error::custom("a value was read before its key"))?,
        )
    }
}

/// An enum variant with content, written as a table with one key.
pub(super) struct Variant<'a>(pub &'a str, pub &'a Entry);

impl<'de> EnumAccess<'de> for Variant<'_> {
    type Error = DeserializeError;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        Ok((key(seed, self.0, &self.1.key)?, self))
    }
}

impl<'de> VariantAccess<'de> for Variant<'_> {
    type Error = DeserializeError;

    fn unit_variant(self) -> Result<()> {
        child(std::marker::PhantomData, &self.1.value)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        child(seed, &self.1.value)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        let node = &self.1.value;
        node.deserialize_any(visitor).map_err(|error| error.within(node))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let node = &self.1.value;
        node.deserialize_struct("", fields, visitor).map_err(|error| error.within(node))
    }
}
