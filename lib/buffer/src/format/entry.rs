//! The header in front of each entry.

use bytes::{Buf, BufMut};

use super::{Position, seal, unseal};

pub(crate) struct Header {
    pub start: Position,
    pub records: u32,
    pub len: u32,
    pub payload_checksum: u32,
}

impl Header {
    pub const LEN: usize = 32;

    pub fn end(&self) -> Position {
        self.start.after(self.len as usize, self.records)
    }

    pub fn encode(&self, marker: u64) -> Vec<u8> {
        let mut fields = Vec::with_capacity(Self::LEN);
        fields.put_u64_le(marker);
        fields.put_u64_le(self.start.records);
        fields.put_u32_le(self.records);
        fields.put_u32_le(self.len);
        fields.put_u32_le(self.payload_checksum);
        seal(fields, &self.start.bytes.to_le_bytes())
    }

    /// The header that `bytes` start with, if it was written with this marker at this position.
    pub fn decode(bytes: &[u8], marker: u64, position: u64) -> Option<Self> {
        let mut fields = unseal(bytes.get(..Self::LEN)?, &position.to_le_bytes())?;
        (fields.get_u64_le() == marker).then(|| Self {
            start: Position { bytes: position, records: fields.get_u64_le() },
            records: fields.get_u32_le(),
            len: fields.get_u32_le(),
            payload_checksum: fields.get_u32_le(),
        })
    }
}
