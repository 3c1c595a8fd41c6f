//! JSON. Values are read as slices of the input, whose addresses give their spans.

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{check_depth, plain_scalar};
use crate::{
    Diagnostic, Node,
    node::{Table, Value},
    source::{Input, Location},
};

pub(super) fn parse(input: &Input) -> Result<Node, Diagnostic> {
    if input.text.trim().is_empty() {
        return Ok(Table::default().into_node(input.source.whole()));
    }
    convert(input, read(input, &input.text)?, 0)
}

fn convert(input: &Input, raw: &RawValue, depth: usize) -> Result<Node, Diagnostic> {
    let text = raw.get();
    let location = locate(input, text);
    check_depth(depth, &location)?;
    let value = match text.as_bytes().first() {
        Some(b'{') => {
            let mut table = Table::default();
            for (key, value) in read::<Members<'_>>(input, text)?.0 {
                let value = convert(input, value, depth + 1)?;
                table.insert(read(input, key.get())?, locate(input, key.get()), value)?;
            }
            return Ok(table.into_node(location));
        }
        Some(b'[') => {
            let items = read::<Vec<&RawValue>>(input, text)?.into_iter();
            Value::List(
                items.map(|item| convert(input, item, depth + 1)).collect::<Result<_, _>>()?,
            )
        }
        Some(b'"') => Value::String(read(input, text)?),
        _ => plain_scalar(text),
    };
    Ok(Node { value, location })
}

fn offset(input: &Input, slice: &str) -> usize {
    slice.as_ptr().addr() - input.text.as_ptr().addr()
}

fn locate(input: &Input, slice: &str) -> Location {
    let start = offset(input, slice);
    input.locate(start..start + slice.len())
}

fn read<'a, T: Deserialize<'a>>(input: &Input, slice: &'a str) -> Result<T, Diagnostic> {
    serde_json::from_str(slice).map_err(|error| {
        let lines_before = slice.split_inclusive('\n').take(error.line().saturating_sub(1));
        let start = offset(input, slice)
            + lines_before.map(str::len).sum::<usize>()
            + error.column().saturating_sub(1);
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        input.locate(start..start + 1).error(format!("invalid JSON: {cause}"))
    })
}

/// An object's members in file order, repeated keys included.
struct Members<'a>(Vec<(&'a RawValue, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
