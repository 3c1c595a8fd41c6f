//! Combines the trees of several files.

use indexmap::map::Entry as Slot;

use crate::{
    Diagnostic, Diagnostics, Node,
    node::{Table, Value},
};

/// How two values in the same place combine. Scalars must agree under every rule.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rule {
    /// Two whole configurations; each section has its own rule.
    Root,
    /// A section of components, whose ids may not repeat.
    Components,
    /// Tables merge, and lists must agree.
    Global,
    /// Tables merge, and lists append.
    Deep,
}

impl Rule {
    fn under(self, key: &str) -> Self {
        match (self, key) {
            (Self::Root, "sources" | "transforms" | "sinks" | "enrichment_tables" | "secret") => {
                Self::Components
            }
            (Self::Root, "tests") => Self::Deep,
            (Self::Root, _) => Self::Global,
            _ => self,
        }
    }
}

pub(super) fn merge(first: &mut Node, second: Node, rule: Rule, errors: &mut Diagnostics) {
    match (&mut first.value, second.value) {
        (_, Value::Null) => {}
        (Value::Null, value) => *first = Node { value, ..second },
        (Value::List(items), Value::List(more)) if rule == Rule::Deep => items.extend(more),
        (Value::Table(table), Value::Table(more)) => {
            for (key, entry) in more.entries {
                match table.entries.entry(key) {
                    Slot::Vacant(slot) => drop(slot.insert(entry)),
                    Slot::Occupied(slot) if rule == Rule::Components => errors.push(
                        entry
                            .key
                            .error(format!("the id `{}` is used twice", slot.key()))
                            .label(&slot.get().key, "first used here")
                            .with_help("rename one of them"),
                    ),
                    Slot::Occupied(mut slot) => {
                        let rule = rule.under(slot.key());
                        merge(&mut slot.get_mut().value, entry.value, rule, errors);
                    }
                }
            }
        }
        (ours, theirs) if same(ours, &theirs) => {}
        _ => errors.push(
            second
                .location
                .error(format!("conflicting values for `{}`", first.location.path))
                .with_related(first, "set differently here")
                .with_help("set it in one file only"),
        ),
    }
}

fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Bool(a), Value::Bool(b)) => a == b,
        (Value::Integer(a), Value::Integer(b)) => a == b,
        (Value::Float(a), Value::Float(b)) => a == b,
        (Value::String(a), Value::String(b)) => a == b,
        (Value::List(a), Value::List(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(&a.value, &b.value))
        }
        _ => false,
    }
}

/// Makes a whole configuration of a file whose content belongs under `keys`.
pub(super) fn nest(file: Node, keys: &[String]) -> Result<Node, Diagnostic> {
    let location = file.location.clone();
    let mut node = file.into_table()?.into_node(location.clone());
    let mut keys = keys;
    if keys.first().is_some_and(|section| section == "tests") {
        node = Node { value: Value::List(vec![node]), location: location.clone() };
        keys = &keys[..1];
    }
    for key in keys.iter().rev() {
        let mut table = Table::default();
        table.insert(key.clone(), location.clone(), node)?;
        node = table.into_node(location.clone());
    }
    node.set_path("");
    Ok(node)
}
