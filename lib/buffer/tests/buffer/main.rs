//! The crate as its callers use it.
#![cfg(test)]

mod damage;
mod format;
mod interference;
mod log;
mod queue;
mod random;

use std::{
    fs,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use tempfile::TempDir;
use vector_gcp_buffer::{Damage, Item, Lease, Reader, open};

const PREAMBLE: usize = 16;
const HEADER: usize = 32;

/// Segments hold a sixteenth of this: three numbered entries.
const MAX_SIZE: u64 = 16 * 3 * (HEADER as u64 + 100);

/// Entries of 100 bytes.
fn numbered(numbers: impl IntoIterator<Item = u8>) -> Vec<Bytes> {
    numbers.into_iter().map(|number| vec![number; 100].into()).collect()
}

/// Appends entries of two records each, in a run of their own.
async fn fill(directory: &Path, max_size: u64, entries: &[Bytes]) {
    let (mut writer, reader) = open(directory, max_size).unwrap();
    for entry in entries {
        writer.append(entry.clone(), 2).await.unwrap();
    }
    drop(writer);
    reader.close().await;
}

/// Reads and releases everything, in a run of its own.
async fn drain(directory: &Path) -> (Vec<Bytes>, Vec<Damage>) {
    let (_, mut reader) = open(directory, MAX_SIZE).unwrap();
    let (mut entries, mut damage) = (Vec::new(), Vec::new());
    while let Some(item) = reader.next().await.unwrap() {
        match item {
            Item::Entry { bytes, lease, .. } => {
                entries.push(bytes);
                lease.release();
            }
            Item::Damage(found) => damage.push(found),
        }
    }
    assert_eq!(reader.usage(), Default::default());
    reader.close().await;
    (entries, damage)
}

async fn next_entry(reader: &mut Reader) -> (Bytes, Lease) {
    match reader.next().await.unwrap() {
        Some(Item::Entry { bytes, lease, .. }) => (bytes, lease),
        other => panic!("expected an entry, found {other:?}"),
    }
}

/// Oldest first.
fn segments(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(directory).unwrap().map(|file| file.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "segment"));
    paths.sort();
    paths
}

fn edit(path: &Path, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

fn copy(directory: &Path) -> TempDir {
    let copy = TempDir::new().unwrap();
    for file in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        fs::write(copy.path().join(file.file_name()), fs::read(file.path()).unwrap()).unwrap();
    }
    copy
}
