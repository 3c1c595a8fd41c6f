//! How large a group is, as JSON and in memory.

use std::ops::{AddAssign, SubAssign};

use vrl::value::Value;

/// What one value takes in memory, besides its text.
const VALUE_BYTES: usize = 80;
/// The smallest map has room for eleven values.
const MAP_VALUES: usize = 11;

#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    /// Roughly its length as JSON.
    pub text: usize,
    values: usize,
}

impl Size {
    pub const MAP: Self = Self { text: 2, values: MAP_VALUES };

    pub fn text(text: usize) -> Self {
        Self { text, values: 0 }
    }

    pub fn of(value: &Value) -> Self {
        let mut size = Self { text: value.as_bytes().map_or(8, |text| text.len() + 3), values: 1 };
        match value {
            Value::Array(items) => items.iter().for_each(|item| size += Self::of(item)),
            Value::Object(fields) => {
                size += Self::MAP;
                for (name, value) in fields {
                    size += Self::text(name.len() + 3);
                    size += Self::of(value);
                }
            }
            _ => {}
        }
        size
    }

    pub fn memory(self) -> usize {
        self.text + self.values * VALUE_BYTES
    }
}

impl AddAssign for Size {
    fn add_assign(&mut self, other: Self) {
        *self = Self { text: self.text + other.text, values: self.values + other.values };
    }
}

impl SubAssign for Size {
    fn sub_assign(&mut self, other: Self) {
        *self = Self { text: self.text - other.text, values: self.values - other.values };
    }
}
