//! Looks up a schema's fields, in an event that need not be a tree or in an object within it.

use std::borrow::Cow;

use vector_gcp_event::{Event, Field};
use vrl::value::{ObjectMap, Value};

#[derive(Clone, Copy)]
pub(super) enum Fields<'a> {
    /// An event whose root is an object.
    Event(&'a Event),
    Object(&'a ObjectMap),
}

impl<'a> Fields<'a> {
    pub fn get(self, name: &str) -> Option<Cow<'a, Value>> {
        match self {
            Self::Event(event) => event.top_level(name).map(Field::into_cow),
            Self::Object(object) => object.get(name).map(Cow::Borrowed),
        }
    }
}
