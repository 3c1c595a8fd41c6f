//! The buffer on disks that fill up or fail.

use std::{
    fs,
    io::{ErrorKind, Write},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
};

use bytes::Bytes;
use futures::FutureExt;
use tempfile::TempDir;

use super::Directory;
use crate::{AppendError, Item, Reader, Writer};

/// Writes fail with `kind`, after a short one, once the files take `capacity` bytes.
fn small_disk(path: &Path, capacity: u64, kind: ErrorKind) -> (Writer, Reader, Arc<AtomicU64>) {
    let capacity = Arc::new(AtomicU64::new(capacity));
    let mut directory = Directory::lock(path).unwrap();
    let (path, limit) = (path.to_owned(), Arc::clone(&capacity));
    directory.write = Box::new(move |mut file, bytes| {
        let used: u64 =
            fs::read_dir(&path)?.map(|file| file.unwrap().metadata().unwrap().len()).sum();
        match limit.load(SeqCst).saturating_sub(used) as usize {
            0 => Err(kind.into()),
            free => file.write(&bytes[..bytes.len().min(free)]),
        }
    });
    let (writer, reader) = crate::open_on(directory, 1 << 30).unwrap();
    (writer, reader, capacity)
}

fn entry(number: u8) -> Bytes {
    vec![number; 20_000].into()
}

async fn pass_through((mut writer, mut reader): (Writer, Reader)) {
    let writing = async move {
        let mut syncs = Vec::new();
        for number in 0..200 {
            syncs.push(writer.append(entry(number), 1).await.unwrap());
        }
        futures::future::try_join_all(syncs).await.unwrap();
    };
    let reading = async {
        for number in 0..200 {
            let Ok(Some(Item::Entry { bytes, lease, .. })) = reader.next().await else {
                panic!("no entry {number}")
            };
            assert_eq!(bytes, entry(number));
            lease.release();
        }
        assert!(reader.next().await.unwrap().is_none());
    };
    tokio::join!(writing, reading);
    reader.close().await;
}

#[tokio::test]
async fn everything_passes_through_a_disk_smaller_than_a_group() {
    let directory = TempDir::new().unwrap();
    let (writer, reader, _) = small_disk(directory.path(), 70_000, ErrorKind::StorageFull);
    pass_through((writer, reader)).await;
}

#[tokio::test]
#[ignore = "needs SMALL_DISK to name a directory on a file system of about 256 KiB"]
async fn everything_passes_through_a_real_small_disk() {
    let directory = TempDir::new_in(std::env::var_os("SMALL_DISK").unwrap()).unwrap();
    pass_through(crate::open(directory.path(), 1 << 30).unwrap()).await;
}

#[tokio::test]
async fn a_disk_that_others_filled_is_waited_for() {
    let directory = TempDir::new().unwrap();
    let (mut writer, _reader, capacity) = small_disk(directory.path(), 0, ErrorKind::QuotaExceeded);
    let mut synced = writer.append(entry(0), 1).await.unwrap();
    while writer.has_room(1) {
        tokio::task::yield_now().await;
    }
    assert!((&mut synced).now_or_never().is_none());
    assert!(writer.append(entry(1), 1).now_or_never().is_none());
    capacity.store(u64::MAX, SeqCst);
    synced.await.unwrap();
    assert!(writer.has_room(1));
}

#[tokio::test]
async fn closing_on_a_full_disk_fails_what_was_waiting() {
    let directory = TempDir::new().unwrap();
    let (mut writer, reader, _) = small_disk(directory.path(), 0, ErrorKind::StorageFull);
    let synced = writer.append(entry(0), 1).await.unwrap();
    drop(writer);
    reader.close().await;
    assert!(matches!(synced.await, Err(AppendError::Closed)));
}

#[tokio::test]
async fn a_failing_disk_ends_appends_but_not_reads() {
    let directory = TempDir::new().unwrap();
    let (mut writer, mut reader, _) = small_disk(directory.path(), 30_000, ErrorKind::Other);
    writer.append(entry(0), 1).await.unwrap().await.unwrap();
    let failed = writer.append(entry(1), 1).await.unwrap().await;
    assert!(matches!(failed, Err(AppendError::Write { .. })));
    assert!(writer.append(Bytes::new(), 1).await.is_err());
    drop(writer);
    assert!(
        matches!(reader.next().await, Ok(Some(Item::Entry { bytes, .. })) if bytes == entry(0))
    );
    assert!(reader.next().await.unwrap().is_none());
}
