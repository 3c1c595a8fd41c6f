//! The right to settle one entry.

use std::{fmt, ops::Range, sync::Arc};

use crate::{format::Position, shared::Shared};

/// Keeps an entry in the buffer.
///
/// If it is dropped unreleased, the entry and all those after it are read again after a restart,
/// and take up room until then.
#[must_use = "an entry stays in the buffer until its lease is released"]
pub struct Lease {
    pub(crate) shared: Arc<Shared>,
    pub(crate) range: Range<Position>,
}

impl Lease {
    /// Marks the entry as settled. Leases may be released in any order, from any thread.
    pub fn release(self) {
        self.shared.update(|state| state.released.insert(self.range));
    }
}

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Lease").field(&self.range).finish()
    }
}
