//! A durable queue of opaque entries, kept in one directory.
//!
//! An entry counts as stored once its [`Synced`] resolves, and is read again after every restart
//! until it and all the entries before it have been released.
//!
//! ```
//! use vector_gcp_buffer::{Item, open};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let directory = tempfile::tempdir()?;
//! let (mut writer, mut reader) = open(directory.path(), 256 << 20)?;
//! let synced = writer.append("two records".into(), 2).await?;
//! synced.await?;
//! drop(writer);
//!
//! while let Some(item) = reader.next().await? {
//!     match item {
//!         Item::Entry { bytes, lease, .. } => {
//!             println!("delivering {} bytes", bytes.len());
//!             lease.release();
//!         }
//!         Item::Damage(damage) => eprintln!("{damage}"),
//!     }
//! }
//! reader.close().await;
//! # Ok(())
//! # }
//! ```
//!
//! One thread per buffer does all the writing, and syncs whatever arrived during its last sync as
//! one group. Reads run on Tokio's blocking pool and see only synced entries.
//!
//! # Format, version 1
//!
//! Integers are little-endian, and checksums are CRC-32 (IEEE). The entries of a buffer's whole
//! life form one stream. A *position* in it is two `u64`s: the bytes before it, entry headers
//! included, and the records before it. The cost of damage is the difference between two positions.
//!
//! The directory holds an empty `lock` file, a `progress` file and segments. The last two start
//! with a *preamble*, which is the same in every version, so that a newer format can be told from
//! a flipped bit:
//!
//! | Bytes | Preamble |
//! |---|---|
//! | 8 | `VGCPBUF\n` |
//! | 4 | Version |
//! | 4 | Checksum of the above |
//!
//! A segment is named `BYTES-RECORDS-MARKER.segment`, each part 16 hexadecimal digits: the position
//! of its first entry, and a random number. Since these are in the name, no damage to the content
//! can lose them. Entries follow the preamble without padding:
//!
//! | Bytes | Entry |
//! |---|---|
//! | 8 | The segment's marker |
//! | 8 | Records before this entry |
//! | 4 | Records in it |
//! | 4 | Length of the payload |
//! | 4 | Checksum of the payload |
//! | 4 | Checksum of the above, followed by the entry's byte position as a `u64` |
//! | any | Payload |
//!
//! After damage, reading resumes at the next marker that starts a valid header. A payload cannot
//! pass for one: its author does not know the marker, and a copy of a real header is at the wrong
//! position.
//!
//! | Bytes | `progress` |
//! |---|---|
//! | 16 | Preamble |
//! | 16 | The position before which everything is released |
//! | 16 | The position before which everything is synced |
//! | 4 | Checksum of the two positions |
//!
//! This file is overwritten in place, which needs no free space and, within one sector, is atomic.
//! It is written whenever a position moves, and synced within a second. Bad bytes at the end of the
//! last segment are a torn write if they lie past the synced position, and damage otherwise.

mod damage;
mod disk;
mod error;
mod format;
mod lease;
mod reader;
mod shared;
mod writer;

use std::{path::Path, sync::Arc};

pub use damage::Damage;
pub use error::{AppendError, OpenError, ReadError};
pub use lease::Lease;
pub use reader::{Item, Reader};
pub use shared::Usage;
pub use writer::{Synced, Writer};

/// Opens the buffer in `directory`, creating it if need be.
///
/// The entries on disk never take more than `max_size` bytes, counting a 32-byte header for each.
/// The directory stays locked until both halves are gone.
///
/// This blocks while it checks the files, and for up to a second if the directory is locked.
pub fn open(directory: &Path, max_size: u64) -> Result<(Writer, Reader), OpenError> {
    open_on(disk::Directory::lock(directory)?, max_size)
}

fn open_on(directory: disk::Directory, max_size: u64) -> Result<(Writer, Reader), OpenError> {
    let recovered = disk::recover(&directory)?;
    let shared = Arc::new(shared::Shared::new(
        directory.path(),
        max_size,
        recovered.progress,
        recovered.segments,
    ));
    let reader = Reader::new(Arc::clone(&shared), recovered.damage);
    disk::Flusher::spawn(directory, Arc::clone(&shared))?;
    Ok((Writer::new(shared), reader))
}
