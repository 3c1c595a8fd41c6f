//! Tells whether two parts of a config say the same.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::{Node, node::Value};

impl Node {
    /// A hash of the values, after interpolation and with secrets resolved. Positions, comments, the
    /// order of keys and the file's format play no part, and nor do keys that were taken out.
    ///
    /// It is for comparing two loads in one process, and is not to be stored.
    pub fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        std::mem::discriminant(&self.value).hash(&mut hasher);
        match &self.value {
            Value::Null => {}
            Value::Bool(value) => value.hash(&mut hasher),
            Value::Integer(value) => value.hash(&mut hasher),
            Value::Float(value) => value.to_bits().hash(&mut hasher),
            Value::String(value) => value.hash(&mut hasher),
            Value::List(items) => items.iter().for_each(|item| hasher.write_u64(item.digest())),
            Value::Table(table) => {
                let mut entries: Vec<_> =
                    table.entries.iter().map(|(key, entry)| (key, entry.value.digest())).collect();
                entries.sort_unstable();
                entries.hash(&mut hasher);
            }
        }
        hasher.finish()
    }
}
