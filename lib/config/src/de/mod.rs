//! Parses nodes into the caller's types through serde.

mod access;
mod error;
mod extract;
mod value;

use serde::de::DeserializeOwned;

pub use error::DeserializeError;

use crate::{Diagnostic, Node};

impl Node {
    /// Parses this value, pointing any error at the key or value at fault.
    ///
    /// A key that is no field of its struct is an error. The exception is inside types that serde
    /// buffers (`tag`, `untagged` and `flatten`), which need `deny_unknown_fields` of their own.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Diagnostic> {
        T::deserialize(self).map_err(|error| error.within(self).into())
    }

    /// Takes out the keys that are fields of the struct `T` and parses them, leaving the rest.
    ///
    /// This stands in for serde's `flatten`, which loses locations. An unknown key in the rest is
    /// later compared with `T`'s fields too.
    pub fn extract<T: DeserializeOwned>(&mut self) -> Result<T, Diagnostic> {
        let result = T::deserialize(extract::Extract(self));
        result.map_err(|error| error.within(self).into())
    }
}
