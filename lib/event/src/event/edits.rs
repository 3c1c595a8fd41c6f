//! Changes to an event's top-level fields, kept apart from the fields themselves.

use smol_str::SmolStr;
use vrl::{path::OwnedSegment, value::Value};

/// What some top-level fields have become. They do nothing until they are given to
/// [`Event::apply`](crate::Event::apply), so dropping them undoes them.
#[derive(Clone, Debug, Default)]
pub struct Edits(
    /// Sorted by name, which no two share.
    Vec<Edit>,
);

#[derive(Clone, Debug)]
pub(super) struct Edit {
    pub name: SmolStr,
    /// Absent if the field is removed.
    pub value: Option<Value>,
}

impl Edits {
    /// No edits, with room for so many.
    pub fn with_capacity(fields: usize) -> Self {
        Self(Vec::with_capacity(fields))
    }

    /// Whether they change nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What the field has become, if it is edited: `Some(None)` means removed.
    pub fn get(&self, name: &str) -> Option<Option<&Value>> {
        self.find(name).ok().map(|at| self.0[at].value.as_ref())
    }

    /// The new values of the fields that are not removed.
    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.0.iter().filter_map(|edit| edit.value.as_ref())
    }

    /// Sets the place `within` the field `name`. `before` gives the unedited field, if need be.
    pub fn set(
        &mut self,
        name: &str,
        within: &[OwnedSegment],
        value: Value,
        before: impl FnOnce() -> Option<Value>,
    ) {
        if within.is_empty() {
            *self.field(name, || None) = Some(value);
        } else {
            self.field(name, before).get_or_insert(Value::Null).insert(within, value);
        }
    }

    /// Takes what is `within` the field `name`, and with `compact` whatever that leaves empty.
    /// `before` gives the unedited field, if need be.
    pub fn remove(
        &mut self,
        name: &str,
        within: &[OwnedSegment],
        compact: bool,
        before: impl FnOnce() -> Option<Value>,
    ) -> Option<Value> {
        let field = self.field(name, before);
        if within.is_empty() {
            return field.take();
        }
        let removed = field.as_mut()?.remove(within, compact)?;
        field.take_if(|rest| compact && rest.is_empty());
        Some(removed)
    }

    /// Makes the same changes in a tree.
    pub fn apply_to(self, tree: &mut Value) {
        for Edit { name, value } in self.0 {
            let path = vrl::path!(name.as_str());
            match value {
                Some(value) => tree.insert(path, value),
                None => tree.remove(path, false),
            };
        }
    }

    /// Adds edits that were made after these.
    pub(super) fn merge(&mut self, later: Self) {
        if self.is_empty() {
            *self = later;
        } else {
            later.0.into_iter().for_each(|edit| *self.field(&edit.name, || None) = edit.value);
        }
    }

    pub(super) fn as_slice(&self) -> &[Edit] {
        &self.0
    }

    fn field(&mut self, name: &str, before: impl FnOnce() -> Option<Value>) -> &mut Option<Value> {
        let at = self.find(name).unwrap_or_else(|at| {
            self.0.insert(at, Edit { name: name.into(), value: before() });
            at
        });
        &mut self.0[at].value
    }

    fn find(&self, name: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|edit| edit.name.as_str().cmp(name))
    }
}
