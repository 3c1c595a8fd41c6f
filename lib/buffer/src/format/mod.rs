//! The bytes and names on disk, as the crate's documentation lays them out. No I/O happens here.

mod entry;
mod progress;
mod segment;

use bytes::Buf;

pub(crate) use entry::Header;
pub(crate) use progress::Progress;
pub(crate) use segment::Segment;

pub(crate) const VERSION: u32 = 1;
pub(crate) const PREAMBLE_LEN: usize = 16;
const MAGIC: &[u8; 8] = b"VGCPBUF\n";

/// A place between two entries, as the bytes and records that were ever appended before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub bytes: u64,
    pub records: u64,
}

impl Position {
    /// The position after an entry that starts here.
    pub fn after(self, payload_len: usize, records: u32) -> Self {
        Self {
            bytes: self.bytes.saturating_add(stored_len(payload_len)),
            records: self.records.saturating_add(records.into()),
        }
    }
}

/// The room that an entry takes.
pub(crate) fn stored_len(payload_len: usize) -> u64 {
    (payload_len as u64).saturating_add(Header::LEN as u64)
}

pub(crate) fn preamble() -> Vec<u8> {
    seal([&MAGIC[..], &VERSION.to_le_bytes()].concat(), &[])
}

/// The format version of a file that starts with `bytes`, unless its preamble is damaged.
pub(crate) fn version(bytes: &[u8]) -> Option<u32> {
    unseal(bytes.get(..PREAMBLE_LEN)?, &[])?.strip_prefix(MAGIC)?.try_get_u32_le().ok()
}

/// Appends a checksum of `fields` and of `context`, which is not stored.
fn seal(mut fields: Vec<u8>, context: &[u8]) -> Vec<u8> {
    fields.extend(checksum(&fields, context));
    fields
}

fn unseal<'a>(bytes: &'a [u8], context: &[u8]) -> Option<&'a [u8]> {
    let (fields, stored) = bytes.split_last_chunk()?;
    (checksum(fields, context) == *stored).then_some(fields)
}

fn checksum(fields: &[u8], context: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(fields);
    hasher.update(context);
    hasher.finalize().to_le_bytes()
}
