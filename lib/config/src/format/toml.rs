//! TOML.

use toml::{Spanned, de::DeValue};

use super::check_depth;
use crate::{
    Diagnostic, Node,
    node::{Table, Value},
    source::Input,
};

pub(super) fn parse(input: &Input) -> Result<Node, Diagnostic> {
    let root = toml::de::DeTable::parse(&input.text).map_err(|error| {
        let location = error.span().map_or_else(|| input.source.whole(), |span| input.locate(span));
        location.error(format!("invalid TOML: {}", error.message()))
    })?;
    convert(input, &Spanned::new(root.span(), DeValue::Table(root.into_inner())), 0)
}

fn convert(input: &Input, value: &Spanned<DeValue<'_>>, depth: usize) -> Result<Node, Diagnostic> {
    let location = input.locate(value.span());
    check_depth(depth, &location)?;
    let out_of_range = || location.error("the number is out of range");
    let value = match value.get_ref() {
        DeValue::String(text) => Value::String(text.to_string()),
        DeValue::Integer(number) => Value::Integer(
            i128::from_str_radix(number.as_str(), number.radix()).map_err(|_| out_of_range())?,
        ),
        DeValue::Float(number) => {
            Value::Float(number.as_str().parse().map_err(|_| out_of_range())?)
        }
        DeValue::Boolean(value) => Value::Bool(*value),
        DeValue::Datetime(time) => Value::String(time.to_string()),
        DeValue::Array(items) => Value::List(
            items.iter().map(|item| convert(input, item, depth + 1)).collect::<Result<_, _>>()?,
        ),
        DeValue::Table(entries) => {
            // The parser sorts keys by name.
            let mut entries: Vec<_> = entries.iter().collect();
            entries.sort_by_key(|(key, _)| key.span().start);
            let mut table = Table::default();
            for (key, value) in entries {
                let value = convert(input, value, depth + 1)?;
                table.insert(key.get_ref().to_string(), input.locate(key.span()), value)?;
            }
            return Ok(table.into_node(location));
        }
    };
    Ok(Node { value, location })
}
