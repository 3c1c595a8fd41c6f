//! Reads a file that must be UTF-8 text.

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
    #[snafu(display("{} is UTF-16 or UTF-32; save it as UTF-8", path.display()))]
    Wide { path: PathBuf },
    #[snafu(display("{}:{line} is not valid UTF-8; save the file as UTF-8", path.display()))]
    NotUtf8 { path: PathBuf, line: usize },
}

/// The text of a file, without a byte order mark.
pub(super) fn read(path: &Path) -> Result<String, TextError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .context(IoSnafu { path })?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, TooLargeSnafu { path });
    // Without a byte order mark, a wide encoding shows as a zero beside the first ASCII character.
    let wide = matches!(bytes[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, _, ..] | [_, 0, ..]);
    ensure!(!wide, WideSnafu { path });
    match str::from_utf8(&bytes) {
        Ok(text) => Ok(text.trim_start_matches('\u{feff}').to_owned()),
        Err(error) => {
            let line = bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
            NotUtf8Snafu { path, line }.fail()
        }
    }
}
