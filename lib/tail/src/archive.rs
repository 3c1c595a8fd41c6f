//! Reads a compressed file as if it were not.

use std::{
    io::{self, BufReader, Read},
    ops::Range,
    sync::Arc,
};

use crate::Descriptor;

/// What `xz -9` needs, twice over, and what `zstd` itself allows.
const XZ_MEMORY_KIB: u32 = 128 << 10;

/// How many first bytes tell a format.
pub const MAGIC_BYTES: u64 = 10;

type Decoder = Box<dyn Read + Send>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
    /// One that reads as damaged from its first byte.
    Unsupported(&'static str),
}

pub struct Archive {
    compression: Compression,
    progress: Option<Progress>,
    /// Why the last read that came to an end did so before the end of the data.
    pub damage: Option<io::Error>,
}

/// A decoder, and the last bytes that it gave, so that reads may overlap without starting over.
struct Progress {
    /// None once it has ended.
    decoder: Option<Decoder>,
    start: u64,
    bytes: Vec<u8>,
}

struct Sequential {
    descriptor: Arc<dyn Descriptor>,
    offset: u64,
}

impl Compression {
    /// That of a file with these first bytes.
    pub fn of(first: &[u8]) -> Option<Self> {
        Some(match first {
            [0x1f] | [0x1f, 0x8b, ..] => Self::Gzip,
            [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', ..]
            | [b'B', b'Z', b'h', _, 0x17, b'r', ..] => Self::Bzip2,
            [0xfd, b'7', b'z', b'X', b'Z', ..] => Self::Xz,
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            [0x04, 0x22, 0x4d, 0x18, ..] => Self::Unsupported("LZ4"),
            [b'P', b'K', 3, 4, ..] => Self::Unsupported("zip"),
            [b'7', b'z', 0xbc, 0xaf, ..] => Self::Unsupported("7z"),
            [b'L', b'Z', b'I', b'P', 1, ..] => Self::Unsupported("lzip"),
            [0x89, b'L', b'Z', b'O', ..] => Self::Unsupported("lzop"),
            [0x5d, 0, 0, _, _, 0xff, 0xff, ..] => Self::Unsupported("LZMA"),
            [0x1f, 0x9d, ..] => Self::Unsupported("`compress`"),
            [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => Self::Unsupported("UTF-32"),
            _ => return None,
        })
    }

    fn decoder(self, descriptor: Arc<dyn Descriptor>) -> io::Result<Decoder> {
        let file = BufReader::with_capacity(32 << 10, Sequential { descriptor, offset: 0 });
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(file)),
            Self::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(file, true, XZ_MEMORY_KIB)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(file)?),
            Self::Unsupported(format) => {
                return Err(io::Error::other(format!(
                    "it is in the {format} format: `exclude` it, or convert it to UTF-8 text, gzip, \
                     bzip2, xz or zstd"
                )));
            }
        })
    }
}

impl Archive {
    pub fn new(compression: Compression) -> Self {
        Self { compression, progress: None, damage: None }
    }

    /// The bytes in `range`, as far as the data is there and sound.
    pub fn read(
        &mut self,
        range: Range<u64>,
        open: impl FnOnce() -> io::Result<Arc<dyn Descriptor>>,
    ) -> io::Result<&[u8]> {
        let mut progress = match self.progress.take() {
            Some(progress) if progress.start <= range.start => progress,
            _ => {
                let decoder = self.compression.decoder(open()?);
                let decoder = decoder.map_err(|error| self.damage = Some(error)).ok();
                Progress { decoder, start: 0, bytes: Vec::new() }
            }
        };
        match progress.cover(&range) {
            Ok(()) => {}
            Err(error) if error.raw_os_error().is_some() => return Err(error),
            Err(error) => (progress.decoder, self.damage) = (None, Some(error)),
        }
        let bytes = &self.progress.insert(progress).bytes;
        Ok(&bytes[..bytes.len().min((range.end - range.start) as usize)])
    }

    /// Frees the decoder and its descriptor.
    pub fn rest(&mut self) {
        self.progress = None;
    }
}

impl Progress {
    fn cover(&mut self, range: &Range<u64>) -> io::Result<()> {
        let reached = self.start + self.bytes.len() as u64;
        self.bytes.drain(..(range.start.min(reached) - self.start) as usize);
        self.start = range.start;
        let Some(decoder) = &mut self.decoder else { return Ok(()) };
        io::copy(&mut decoder.take(range.start.saturating_sub(reached)), &mut io::sink())?;
        let wanted = range.end.saturating_sub(reached.max(range.start));
        if (decoder.take(wanted).read_to_end(&mut self.bytes)? as u64) < wanted {
            self.decoder = None;
        }
        Ok(())
    }
}

impl Read for Sequential {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.descriptor.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}
