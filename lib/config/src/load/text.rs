//! Reads a file of text.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use snafu::{ResultExt, Snafu, ensure};

const MAX_BYTES: u64 = 16 << 20;

#[derive(Debug, Snafu)]
pub(super) enum TextError {
    #[snafu(display("cannot read {}: {source}", path.display()))]
    Io { path: PathBuf, source: io::Error },
    #[snafu(display("{} is larger than {} MiB; check that it is the right file", path.display(), MAX_BYTES >> 20))]
    TooLarge { path: PathBuf },
    #[snafu(display("{}:{line} is not valid UTF-8, nor UTF-16 with a byte order mark; save the file as UTF-8", path.display()))]
    NotUtf8 { path: PathBuf, line: usize },
}

/// The text of a file, without a byte order mark.
pub(super) fn read(path: &Path) -> Result<String, TextError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .context(IoSnafu { path })?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, TooLargeSnafu { path });
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    match text.find(|c| c == '\0' || (is_malformed && c == char::REPLACEMENT_CHARACTER)) {
        Some(at) => NotUtf8Snafu { path, line: text[..at].split('\n').count() }.fail(),
        None => Ok(text.into_owned()),
    }
}
