//! Version 1 of `positions.json`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize, Serializer};
use snafu::{ResultExt, Snafu, ensure};

use crate::sources::file::{content::Identity, mark::Mark};

const VERSION: u32 = 1;

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Positions {
    version: u32,
    /// When the source first ran, in Unix nanoseconds.
    pub since: u64,
    /// In the order in which they are read.
    pub files: Vec<Checkpoint>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The last name under which `include` matched the file.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    /// None once the file has been truncated, so that only a copy can continue it.
    pub identity: Option<Identity>,
    pub mark: Mark,
    /// Another file has taken over, so an unterminated last line is all that there will be.
    pub is_rotated: bool,
    /// The size of a gzip file that has nothing after the mark, which saves decompressing it.
    pub finished_size: Option<u64>,
    /// When to forget a file that is gone, in Unix nanoseconds.
    pub expires: Option<u64>,
}

#[derive(Debug, Snafu)]
pub(super) enum FormatError {
    #[snafu(display("it is damaged ({source})"))]
    Damaged { source: serde_json::Error },
    #[snafu(display("it counts more lines than bytes"))]
    Impossible,
    #[snafu(display("it has version {version}, which only a newer release of vector-gcp reads"))]
    Version { version: u32 },
}

impl Positions {
    pub fn new(since: u64, files: Vec<Checkpoint>) -> Self {
        Self { version: VERSION, since, files }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, FormatError> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let Header { version } = serde_json::from_slice(bytes).context(DamagedSnafu)?;
        ensure!(version == VERSION, VersionSnafu { version });
        let positions: Self = serde_json::from_slice(bytes).context(DamagedSnafu)?;
        ensure!(
            positions.files.iter().all(|file| file.mark.lines <= file.mark.offset),
            ImpossibleSnafu
        );
        Ok(positions)
    }
}

/// A path only says where to look, so one that is not UTF-8 need not stop the saving.
fn lossy<S: Serializer>(path: &std::path::Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}
