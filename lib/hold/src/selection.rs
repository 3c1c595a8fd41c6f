//! Which records an operator means.

use std::ops::RangeInclusive;

/// Held records, by their ids.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selection {
    /// All. Discarding spares those that only wait behind a record at fault.
    All,
    /// Those in any of these ranges.
    Ids(Vec<RangeInclusive<u64>>),
}

impl Selection {
    /// Whether it has this record.
    pub fn contains(&self, id: u64) -> bool {
        self.touches(id..=id)
    }

    pub(crate) fn touches(&self, ids: RangeInclusive<u64>) -> bool {
        match self {
            Self::All => true,
            Self::Ids(ranges) => {
                ranges.iter().any(|range| range.start() <= ids.end() && ids.start() <= range.end())
            }
        }
    }
}
