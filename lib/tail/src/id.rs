//! How files and chunks name their log.

/// Of two logs of one series, that with the lesser id is the earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LogId(pub u64);
