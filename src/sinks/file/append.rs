//! Appends to a file durably.

use std::{
    borrow::Cow,
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::FileExt,
    path::Path,
};

use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_codec::encode::OutputFraming;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "FileCompression")]
pub(super) enum Compression {
    #[default]
    None,
    Gzip,
    Zstd,
}

impl Compression {
    /// A complete gzip member or zstd frame, so that the file is whole after every write.
    fn apply(self, bytes: &[u8]) -> io::Result<Cow<'_, [u8]>> {
        Ok(match self {
            Self::None => bytes.into(),
            Self::Gzip => {
                let mut encoder =
                    flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
                encoder.write_all(bytes)?;
                encoder.finish()?.into()
            }
            Self::Zstd => zstd::encode_all(bytes, 0)?.into(),
        })
    }
}

/// The file is opened each time, so it can be rotated or removed at any moment.
pub(super) fn append(
    path: &Path,
    bytes: &[u8],
    compression: Compression,
    framing: OutputFraming,
) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    let mut file = match existing {
        Some(_) => File::options().append(true).open(path)?,
        None => create(path)?,
    };
    if let (Some(existing), Compression::None, OutputFraming::Delimiter(delimiter)) =
        (&existing, compression, framing)
        && existing.is_file()
        && last_byte(path, existing.len()).is_some_and(|last| last != delimiter)
    {
        // A crash left half an event, which must not swallow the next one.
        file.write_all(&[delimiter])?;
    }
    let (bytes, length) = (compression.apply(bytes)?, file.metadata()?.len());
    // A full disk must not leave half an event, or half a gzip member, before the next attempt.
    file.write_all(&bytes).inspect_err(|_| drop(file.set_len(length)))?;
    // Pipes and terminals have nothing to sync.
    if existing.is_none_or(|existing| existing.is_file()) { file.sync_data() } else { Ok(()) }
}

fn last_byte(path: &Path, length: u64) -> Option<u8> {
    let mut last = [0];
    File::open(path).ok()?.read_exact_at(&mut last, length.checked_sub(1)?).ok()?;
    Some(last[0])
}

/// Creates the file and its directories, and syncs every directory that gained an entry.
fn create(path: &Path) -> io::Result<File> {
    let path = std::path::absolute(path)?;
    let missing = path.ancestors().take_while(|ancestor| !ancestor.exists()).count();
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let file = File::options().append(true).create(true).open(&path)?;
    path.ancestors()
        .skip(1)
        .take(missing)
        .try_for_each(|directory| File::open(directory)?.sync_all())?;
    Ok(file)
}
