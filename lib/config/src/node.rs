//! The tree of values, each with the place where it was written.

use std::fmt::{self, Display};

use indexmap::IndexMap;

use crate::{Diagnostic, Secrets, source::Location};

/// A configuration value that knows its file and span.
#[derive(Clone)]
pub struct Node {
    pub(crate) value: Value,
    pub(crate) location: Location,
}

#[derive(Clone)]
pub(crate) enum Value {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    String(String),
    List(Vec<Node>),
    Table(Box<Table>),
}

#[derive(Clone, Default)]
pub(crate) struct Table {
    pub entries: IndexMap<String, Entry>,
    /// Every key that the caller has asked to take, and its value if it had one. Kept for spelling
    /// suggestions and for pointing at an option after it has been parsed.
    pub taken: IndexMap<String, Option<Node>>,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub key: Location,
    pub value: Node,
}

impl Table {
    pub fn insert(
        &mut self,
        name: String,
        key: Location,
        mut value: Node,
    ) -> Result<(), Diagnostic> {
        if let Some(first) = self.entries.get(&name) {
            return Err(key
                .error(format!("`{name}` is set twice"))
                .label(&first.key, "first set here"));
        }
        // A section has no one line of its own, so it is shown by its name.
        if matches!(value.value, Value::Table(_) | Value::Null) {
            value.location = key.clone();
        }
        self.entries.insert(name, Entry { key, value });
        Ok(())
    }

    pub fn take(&mut self, name: &str) -> Option<Entry> {
        let entry = self.entries.shift_remove(name);
        let remembered = self.taken.entry(name.to_owned()).or_default();
        if let Some(entry) = &entry {
            *remembered = Some(entry.value.clone());
        }
        entry
    }

    pub fn into_node(self, location: Location) -> Node {
        Node { value: Value::Table(Box::new(self)), location }
    }
}

impl Node {
    /// The value of `key`, if this is a table that has it.
    pub fn get(&self, key: &str) -> Option<&Node> {
        Some(&self.table()?.entries.get(key)?.value)
    }

    /// The value of `key`, for taking something out of it.
    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        Some(&mut self.table_mut()?.entries.get_mut(key)?.value)
    }

    /// Takes out the value of `key`, so that parsing the rest does not find it unknown.
    pub fn take(&mut self, key: &str) -> Option<Node> {
        Some(self.table_mut()?.take(key)?.value)
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        match &self.value {
            Value::String(text) => Some(text),
            _ => None,
        }
    }

    /// The keys and values of a table, in file order. Null counts as an empty table.
    pub fn entries(self) -> Result<Vec<(String, Node)>, Diagnostic> {
        let entries = self.into_table()?.entries.into_iter();
        Ok(entries.map(|(key, entry)| (key, entry.value)).collect())
    }

    /// The items of a list. Anything else has none.
    pub fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => &[],
        }
    }

    /// The deepest node that exists along a path such as `batch.max_events` or `inputs.0`, for
    /// pointing a diagnostic at an option. Keys that have been taken out are still found.
    pub fn at(&self, dotted_path: &str) -> &Node {
        let child = |key: &str| {
            self.get(key)
                .or_else(|| self.table()?.taken.get(key)?.as_ref())
                .or_else(|| self.items().get(key.parse::<usize>().ok()?))
        };
        child(dotted_path)
            .or_else(|| {
                let (first, rest) = dotted_path.split_once('.')?;
                Some(child(first)?.at(rest))
            })
            .unwrap_or(self)
    }

    /// The secrets of the whole load that this node comes from.
    pub fn secrets(&self) -> &Secrets {
        &self.location.source.redactions.secrets
    }

    /// An error that points at this value.
    pub fn error(&self, message: impl Display) -> Diagnostic {
        self.location.error(message)
    }

    /// A warning that points at this value.
    pub fn warning(&self, message: impl Display) -> Diagnostic {
        Diagnostic::warning(message).at(&self.location)
    }

    pub(crate) fn table(&self) -> Option<&Table> {
        match &self.value {
            Value::Table(table) => Some(table),
            _ => None,
        }
    }

    pub(crate) fn table_mut(&mut self) -> Option<&mut Table> {
        match &mut self.value {
            Value::Table(table) => Some(table),
            _ => None,
        }
    }

    pub(crate) fn into_table(self) -> Result<Table, Diagnostic> {
        match self.value {
            Value::Table(table) => Ok(*table),
            Value::Null => Ok(Table::default()),
            _ => Err(self.error(format!("expected a table, found {}", self.kind()))),
        }
    }

    pub(crate) fn kind(&self) -> &'static str {
        match self.value {
            Value::Null => "no value",
            Value::Bool(_) => "a boolean",
            Value::Integer(_) => "an integer",
            Value::Float(_) => "a decimal number",
            Value::String(_) => "a string",
            Value::List(_) => "a list",
            Value::Table(_) => "a table",
        }
    }

    /// Tells this node, and every node under it, its path from the root.
    pub(crate) fn set_path(&mut self, path: &str) {
        // Each descendant holds a copy, so a huge key must not be repeated whole.
        let path = &path[..path.floor_char_boundary(200)];
        self.location.path = path.into();
        match &mut self.value {
            Value::List(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    item.set_path(&format!("{path}[{index}]"));
                }
            }
            Value::Table(table) => {
                let dot = if path.is_empty() { "" } else { "." };
                for (key, entry) in &mut table.entries {
                    entry.value.set_path(&format!("{path}{dot}{key}"));
                    entry.key.path = entry.value.location.path.clone();
                }
            }
            _ => {}
        }
    }
}

impl Diagnostic {
    /// Shows another place too, such as the other half of a conflict.
    pub fn with_related(self, node: &Node, label: impl Display) -> Self {
        self.label(&node.location, label)
    }
}

/// Shows no values, since they may be secret.
impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Node({} in {})", self.kind(), self.location.source.name)
    }
}
