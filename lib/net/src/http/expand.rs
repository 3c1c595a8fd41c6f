//! Decompresses a body, a step at a time, within the limit and the memory budget.

use std::io::{self, Read};

use bytes::{Bytes, BytesMut};
use flate2::bufread::{MultiGzDecoder, ZlibDecoder};

use super::{Admitted, Refusal};

const STEP_BYTES: u64 = 128 << 10;

/// 8 MiB, the most that RFC 9659 lets a sender ask for.
const ZSTD_WINDOW_LOG: u32 = 23;

/// How a body is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are the codings' own names")]
pub enum Encoding {
    Identity,
    Gzip,
    Deflate,
    Zstd,
    Snappy,
}

impl Encoding {
    /// The encoding that a header names.
    pub fn parse(name: &[u8]) -> Result<Self, Refusal> {
        Ok(match name.trim_ascii().to_ascii_lowercase().as_slice() {
            b"" | b"identity" => Self::Identity,
            b"gzip" | b"x-gzip" => Self::Gzip,
            b"deflate" => Self::Deflate,
            b"zstd" => Self::Zstd,
            b"snappy" => Self::Snappy,
            _ => return Err(Refusal::UnknownEncoding),
        })
    }
}

impl Admitted<'_> {
    /// Undoes one encoding.
    pub async fn expand(&mut self, body: BytesMut, from: Encoding) -> Result<BytesMut, Refusal> {
        let packed = &body[..];
        let plain = match from {
            Encoding::Identity => return Ok(body),
            Encoding::Gzip => self.inflate(MultiGzDecoder::new(packed)).await?,
            Encoding::Deflate => self.inflate(ZlibDecoder::new(packed)).await?,
            Encoding::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(packed).map_err(corrupt)?;
                decoder.window_log_max(ZSTD_WINDOW_LOG).map_err(corrupt)?;
                self.inflate(decoder).await?
            }
            Encoding::Snappy => {
                let length = snap::raw::decompress_len(packed).map_err(corrupt)?;
                self.allow(length, length).await?;
                snap::raw::Decoder::new().decompress_vec(packed).map_err(corrupt)?
            }
        };
        Ok(Bytes::from(plain).into())
    }

    async fn inflate(&mut self, mut decoder: impl Read) -> Result<Vec<u8>, Refusal> {
        let mut plain = Vec::new();
        loop {
            let step =
                decoder.by_ref().take(STEP_BYTES).read_to_end(&mut plain).map_err(corrupt)?;
            self.allow(plain.len(), step).await?;
            if (step as u64) < STEP_BYTES {
                return Ok(plain);
            }
            tokio::task::yield_now().await;
        }
    }

    /// Lets the expanded body grow by `more` bytes to `total`.
    async fn allow(&mut self, total: usize, more: usize) -> Result<(), Refusal> {
        let limit = self.gate.max_decompressed_bytes;
        if total > limit {
            return Err(Refusal::TooLarge { limit, unit: "bytes when decompressed" });
        }
        Ok(self.share.grow(more).await?)
    }
}

fn corrupt(error: impl Into<io::Error>) -> Refusal {
    Refusal::Corrupt { source: error.into() }
}
