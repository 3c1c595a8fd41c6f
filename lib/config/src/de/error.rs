//! Words serde's errors for people, and gives them a place on their way out of the tree.

use std::fmt::{self, Display};

use serde::de::{self, Expected, Unexpected};

use crate::{Diagnostic, Node, closest, source::Location, suggest::advice};

/// The error of a [`Node`] used as a serde deserializer. It converts into a [`Diagnostic`].
#[derive(Debug)]
pub struct DeserializeError {
    diagnostic: Diagnostic,
    subject: Subject,
}

/// What an error is about, which finds its place where serde has buffered the input.
#[derive(Debug)]
enum Subject {
    Value,
    Name(String),
    MissingKey(&'static str),
}

impl DeserializeError {
    /// Places the error in `node`, unless a node deeper down has already done so.
    pub(super) fn within(mut self, node: &Node) -> Self {
        if !self.diagnostic.labels.is_empty() {
            return self;
        }
        let mut location = &node.location;
        match &self.subject {
            Subject::Value => {}
            Subject::Name(name) => location = find(node, name).unwrap_or(location),
            Subject::MissingKey(key) => {
                let present = node.table().into_iter().flat_map(|table| table.entries.keys());
                if let Some(typo) = closest(key, present.map(String::as_str)) {
                    self.diagnostic = self
                        .diagnostic
                        .with_help(format!("`{typo}` is set: did you mean `{key}`?"));
                    location = find(node, typo).unwrap_or(location);
                }
            }
        }
        self.diagnostic = self.diagnostic.at(location);
        self
    }

    pub(super) fn unknown(what: &str, name: &str, expected: &[&str]) -> Self {
        Self {
            diagnostic: Diagnostic::error(format!("unknown {what} `{name}`"))
                .with_help(advice(name, expected)),
            subject: Subject::Name(name.to_owned()),
        }
    }
}

/// Where `name` is written in `node`, as a key or a value, preferring the node's own keys.
fn find<'a>(node: &'a Node, name: &str) -> Option<&'a Location> {
    let Some(table) = node.table() else {
        let itself = (node.as_str() == Some(name)).then_some(&node.location);
        return itself.or_else(|| node.items().iter().find_map(|item| find(item, name)));
    };
    let own = table.entries.get(name).map(|entry| &entry.key);
    own.or_else(|| table.entries.values().find_map(|entry| find(&entry.value, name)))
}

/// Says what serde expected in the words of a configuration file rather than of Rust.
fn plainly(expected: &dyn Expected) -> String {
    let expected = expected.to_string();
    let range = |min: i64, max: i64| format!("an integer from {min} to {max}");
    match expected.as_str() {
        "u8" => range(0, u8::MAX.into()),
        "u16" => range(0, u16::MAX.into()),
        "u32" => range(0, u32::MAX.into()),
        "i32" => range(i32::MIN.into(), i32::MAX.into()),
        "u64" | "usize" => "an integer of 0 or more".into(),
        "i64" | "isize" => "an integer".into(),
        "f32" | "f64" => "a number".into(),
        "a sequence" => "a list".into(),
        "a map" => "a table".into(),
        "path string" => "a path".into(),
        "variant identifier" => "a string".into(),
        other if other.starts_with("a nonzero u") => "an integer of 1 or more".into(),
        other if other.starts_with("struct ") || other.starts_with("internally tagged") => {
            "a table".into()
        }
        _ => expected,
    }
}

/// No message repeats the value that was found: the snippet shows it, unless it is secret.
impl de::Error for DeserializeError {
    fn custom<T: Display>(message: T) -> Self {
        Self { diagnostic: Diagnostic::error(message), subject: Subject::Value }
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let found = match found {
            Unexpected::Bool(_) => "a boolean",
            Unexpected::Unsigned(_) | Unexpected::Signed(_) => "an integer",
            Unexpected::Float(_) => "a decimal number",
            Unexpected::Char(_) | Unexpected::Str(_) => "a string",
            Unexpected::Unit => "no value",
            Unexpected::Seq => "a list",
            Unexpected::Map => "a table",
            _ => "something else",
        };
        Self::custom(format!("expected {}, found {found}", plainly(expected)))
    }

    fn invalid_value(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::custom(format!("invalid value: expected {}", plainly(expected)))
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        Self::unknown("value", variant, expected)
    }

    fn unknown_field(field: &str, expected: &'static [&'static str]) -> Self {
        Self::unknown("key", field, expected)
    }

    fn missing_field(field: &'static str) -> Self {
        Self {
            subject: Subject::MissingKey(field),
            ..Self::custom(format!("missing key `{field}`"))
        }
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::custom(format!("`{field}` is set twice, under two of its names"))
    }
}

impl From<DeserializeError> for Diagnostic {
    fn from(error: DeserializeError) -> Self {
        error.diagnostic
    }
}

impl Display for DeserializeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.diagnostic.fmt(f)
    }
}

impl std::error::Error for DeserializeError {}
