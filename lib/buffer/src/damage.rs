//! Reports of data that was stored and cannot be read back.

use std::{fmt, path::PathBuf};

/// Damage found in the buffer's files, and what it cost. Everything else is still delivered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage {
    /// The damaged file. For a missing segment it is the one before, or else the directory.
    pub file: PathBuf,
    /// Where in the file the damage starts.
    pub offset: u64,
    /// The bytes of entries lost.
    pub bytes: u64,
    /// The records lost.
    pub records: u64,
    pub(crate) kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Corrupt,
    Missing,
    Preamble,
    Progress,
}

impl Damage {
    pub(crate) fn without_loss(kind: Kind, file: PathBuf) -> Self {
        Self { file, offset: 0, bytes: 0, records: 0, kind }
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, offset, bytes, records, kind } = self;
        write!(f, "disk buffer damage in {} at offset {offset}: ", file.display())?;
        let cause = match kind {
            Kind::Corrupt => "entries are corrupt or cut short",
            Kind::Missing => "a segment was cut short or removed",
            Kind::Preamble => "the segment's header is corrupt",
            Kind::Progress => {
                return f.write_str("the file is corrupt or missing; reading restarts at the oldest segment, so records may repeat");
            }
        };
        write!(f, "{cause}; {records} records ({bytes} bytes) lost")
    }
}
