//! Vector's `checkpoints.json`, which knows a file only by a fingerprint.

use std::{collections::HashMap, io};

use crc::{CRC_64_ECMA_182, Crc};
use serde::Deserialize;

use super::format::FormatError;
use crate::sources::file::{
    config::{Settings, Strategy},
    content::Content,
    lines::Cutter,
    mark::Mark,
};

/// Vector's default `max_line_bytes`, at which it cuts a fingerprint short.
const MAX_LINE_BYTES: usize = 102_400;

static CHECKSUM: Crc<u64> = Crc::<u64>::new(&CRC_64_ECMA_182);

/// The offset of the next unread byte, by fingerprint.
#[derive(Debug, Default)]
pub struct VectorCheckpoints(HashMap<Fingerprint, u64>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Fingerprint {
    #[serde(alias = "first_line_checksum")]
    FirstLinesChecksum(u64),
    DevInode(u64, u64),
}

#[derive(Deserialize)]
#[serde(tag = "version")]
enum Document {
    #[serde(rename = "1")]
    One { checkpoints: Vec<Entry> },
}

#[derive(Deserialize)]
struct Entry {
    fingerprint: Fingerprint,
    position: u64,
}

impl VectorCheckpoints {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, FormatError> {
        let Document::One { checkpoints } =
            serde_json::from_slice(bytes).map_err(|source| FormatError::Damaged { source })?;
        Ok(Self(checkpoints.into_iter().map(|entry| (entry.fingerprint, entry.position)).collect()))
    }

    /// For each of `files` that Vector has a checkpoint for, where to go on. That is the beginning
    /// if the checkpoint cannot be the file's, or could as well be another's.
    pub fn marks(&self, files: &mut [Content], settings: &Settings) -> Vec<Option<Mark>> {
        // A file that cannot be read is reported when it is followed.
        let found: Vec<_> =
            files.iter_mut().map(|file| self.find(file, settings).ok().flatten()).collect();
        let mut claims = HashMap::<_, usize>::new();
        for (fingerprint, mark) in found.iter().flatten() {
            *claims.entry(*fingerprint).or_default() += usize::from(mark.is_some());
        }
        let decide = |(found, file): (Option<(_, Option<Mark>)>, &mut Content)| {
            let ((fingerprint, mark), path) = (found?, file.path.display());
            let mark = mark.filter(|_| claims[&fingerprint] == 1);
            match mark {
                Some(mark) => tracing::info!(
                    "Vector left {path} after line {}: going on from there",
                    mark.lines
                ),
                None => tracing::warn!(
                    "Vector's checkpoint for {path} may be that of another file which begins alike: reading it from the beginning"
                ),
            }
            Some(mark.unwrap_or_default())
        };
        found.into_iter().zip(files).map(decide).collect()
    }

    fn find(
        &self,
        file: &mut Content,
        settings: &Settings,
    ) -> io::Result<Option<(Fingerprint, Option<Mark>)>> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let known = fingerprint(file, settings)?.and_then(|print| self.0.get_key_value(&print));
        let Some((&fingerprint, &position)) = known else { return Ok(None) };
        let mark = Cutter::skip(&settings.syntax, file, position)?;
        Ok(Some((fingerprint, (mark.offset == position).then_some(mark))))
    }
}

fn fingerprint(file: &mut Content, settings: &Settings) -> io::Result<Option<Fingerprint>> {
    let (options, identity) = (&settings.config.fingerprint, file.stat.identity);
    if options.strategy == Strategy::DeviceAndInode {
        return Ok(Some(Fingerprint::DevInode(identity.device, identity.inode)));
    }
    let limit = settings.config.max_line_bytes.map_or(MAX_LINE_BYTES, usize::from);
    let mut length = limit.min(4096);
    loop {
        let bytes = file.peek(options.ignored_header_bytes, length)?;
        let end = memchr::memchr_iter(b'\n', &bytes).nth(options.lines.saturating_sub(1) as usize);
        match end.map(|end| end + 1).or((bytes.len() == limit).then_some(limit)) {
            Some(end) => {
                return Ok(Some(Fingerprint::FirstLinesChecksum(CHECKSUM.checksum(&bytes[..end]))));
            }
            None if bytes.len() < length => return Ok(None),
            None => length = limit.min(length * 4),
        }
    }
}
