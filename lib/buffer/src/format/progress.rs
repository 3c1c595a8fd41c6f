//! The content of the `progress` file.

use bytes::Buf;

use super::{PREAMBLE_LEN, Position, preamble, seal, unseal, version};

/// What the buffer holds: the entries from `released` up to `synced`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Progress {
    pub released: Position,
    pub synced: Position,
}

impl Progress {
    pub const FILE_NAME: &str = "progress";
    pub const LEN: usize = PREAMBLE_LEN + 36;

    pub fn encode(&self) -> Vec<u8> {
        let fields = [self.released, self.synced]
            .into_iter()
            .flat_map(|position| [position.bytes, position.records]);
        [preamble(), seal(fields.flat_map(u64::to_le_bytes).collect(), &[])].concat()
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        version(bytes)?;
        let mut fields = unseal(bytes.get(PREAMBLE_LEN..Self::LEN)?, &[])?;
        let [released, synced] =
            [(); 2].map(|()| Position { bytes: fields.get_u64_le(), records: fields.get_u64_le() });
        (released <= synced).then_some(Self { released, synced })
    }
}
