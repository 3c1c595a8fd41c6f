//! The fields that have no strategy, which are merged by their type.

use std::collections::{BTreeMap, btree_map::Entry};

use chrono::{DateTime, Utc};
use vrl::value::{KeyString, ObjectMap, Value};

use super::{
    merge::{kept, sum},
    size::Size,
};

#[derive(Default)]
pub struct Fields(BTreeMap<KeyString, Field>);

enum Field {
    /// The first value, or the sum if that was a number.
    Value(Value),
    Span {
        first: DateTime<Utc>,
        last: DateTime<Utc>,
    },
    Object(Fields),
}

impl Fields {
    pub fn add(&mut self, fields: ObjectMap, size: &mut Size) {
        for (name, value) in fields {
            match self.0.entry(name) {
                Entry::Occupied(field) => field.into_mut().add(value, size),
                Entry::Vacant(place) => {
                    *size += Size::text(place.key().len() + 3);
                    place.insert(Field::new(value, size));
                }
            }
        }
    }

    pub fn finish(self) -> Value {
        let mut object = ObjectMap::new();
        for (name, field) in self.0 {
            let value = match field {
                Field::Value(value) => value,
                Field::Object(fields) => fields.finish(),
                Field::Span { first, last } => {
                    object.insert(format!("{name}_end").into(), last.into());
                    first.into()
                }
            };
            object.insert(name, value);
        }
        object.into()
    }
}

impl Field {
    fn new(value: Value, size: &mut Size) -> Self {
        match value {
            Value::Timestamp(time) => {
                *size += Size::of(&value);
                Self::Span { first: time, last: time }
            }
            Value::Object(object) => {
                let mut fields = Fields::default();
                *size += Size::MAP;
                fields.add(object, size);
                Self::Object(fields)
            }
            value => Self::Value(kept(value, size)),
        }
    }

    fn add(&mut self, value: Value, size: &mut Size) {
        match (self, value) {
            (Self::Object(fields), Value::Object(object)) => fields.add(object, size),
            (Self::Span { last, .. }, Value::Timestamp(time)) => *last = time,
            (own @ Self::Value(Value::Null), object @ Value::Object(_)) => {
                *own = Self::new(object, size);
            }
            (Self::Value(own), value) => sum(own, &value).into_iter().for_each(|sum| *own = sum),
            _ => {}
        }
    }
}
