//! What others do to a buffer, or to its process, while it runs.

use std::{
    fs::{self, File},
    path::Path,
    process::Command,
    time::Duration,
};

use futures::FutureExt;
use tempfile::TempDir;
use tokio::time::timeout;
use vector_gcp_buffer::{AppendError, Item, OpenError, Usage, Writer, backlog, open};

use crate::{MAX_SIZE, copy, drain, edit, fill, next_entry, numbered, segments};

async fn store(writer: &mut Writer, numbers: std::ops::Range<u8>) {
    for entry in numbered(numbers) {
        writer.append(entry, 1).await.unwrap().await.unwrap();
    }
}

fn replace(path: &Path, bytes: &[u8]) {
    fs::remove_file(path).unwrap();
    fs::write(path, bytes).unwrap();
}

type Change = fn(&Path);

/// Each with whether it destroys what is stored.
const CHANGES: [(Change, bool); 9] = [
    (|path| fs::remove_file(&segments(path)[0]).unwrap(), true),
    (|path| replace(&segments(path)[0], b"something else"), true),
    (|path| edit(&segments(path)[0], Vec::clear), true),
    (|path| fs::remove_dir_all(path).unwrap(), true),
    (|path| fs::remove_file(path.join("progress")).unwrap(), false),
    (|path| replace(&path.join("progress"), b"something else"), false),
    (|path| edit(&path.join("progress"), Vec::clear), false),
    (|path| fs::remove_file(path.join("lock")).unwrap(), false),
    (
        |path| {
            let twin = copy(path);
            fs::remove_dir_all(path).unwrap();
            fs::rename(twin.keep(), path).unwrap();
        },
        false,
    ),
];

#[tokio::test]
async fn what_is_stored_after_a_change_is_delivered_and_the_loss_is_counted() {
    for (index, (change, destroys)) in CHANGES.into_iter().enumerate() {
        for restarts in [false, true] {
            let directory = TempDir::new().unwrap();
            let path = directory.path();
            let (mut writer, mut reader) = open(path, 1 << 30).unwrap();
            store(&mut writer, 0..2).await;
            change(path);
            store(&mut writer, 2..5).await;
            assert!(File::open(path.join("lock")).unwrap().try_lock().is_err());
            drop(writer);
            if restarts {
                reader.close().await;
                reader = open(path, 1 << 30).unwrap().1;
            }
            let (mut entries, mut lost) = (Vec::new(), 0);
            while let Some(item) = reader.next().await.unwrap() {
                match item {
                    Item::Entry { bytes, .. } => entries.push(bytes),
                    Item::Damage(damage) if destroys => lost += damage.records as u8,
                    Item::Damage(damage) => panic!("change {index}: {damage}"),
                }
            }
            assert_eq!((entries, lost), (numbered(lost..5), 2 * u8::from(destroys)), "{index}");
        }
    }
}

#[tokio::test]
async fn another_buffers_directory_is_not_mixed_in() {
    let (own, other) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    fill(other.path(), MAX_SIZE, &numbered(100..110)).await;
    let (mut writer, reader) = open(own.path(), 1 << 30).unwrap();
    fs::remove_dir_all(own.path()).unwrap();
    fs::rename(other.path(), own.path()).unwrap();
    store(&mut writer, 0..5).await;
    drop(writer);
    reader.close().await;
    assert_eq!(drain(own.path()).await, (numbered(0..5), vec![]));
}

#[tokio::test]
async fn nothing_is_stored_in_a_directory_that_another_has_taken() {
    let directory = TempDir::new().unwrap();
    let (mut writer, _reader) = open(directory.path(), MAX_SIZE).unwrap();
    fs::remove_dir_all(directory.path()).unwrap();
    let _other = open(directory.path(), MAX_SIZE).unwrap();
    let refused = writer.append("entry".into(), 1).await.unwrap().await;
    assert!(matches!(refused, Err(AppendError::Write { .. })));
}

#[tokio::test]
async fn a_backlog_is_counted_without_a_lock_or_a_change() {
    let directory = copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/v1"));
    let path = directory.path();
    let files = || Vec::from_iter(segments(path).iter().map(|file| fs::read(file).unwrap()));
    let before = files();
    assert_eq!(backlog(path).unwrap(), Usage { bytes: 108, records: 9 });
    assert_eq!((files(), path.join("lock").exists()), (before, false));

    let (mut writer, _reader) = open(path, MAX_SIZE).unwrap();
    store(&mut writer, 0..1).await;
    assert_eq!(backlog(path).unwrap().records, 10);
    assert_eq!(backlog(&path.join("none")).unwrap(), Usage::default());
}

/// The limit is the whole process's, so the test has a process of its own.
#[test]
fn a_lack_of_descriptors_is_waited_out() {
    let output = Command::new("sh")
        .args(["-c", r#"ulimit -n 64 && exec "$0" --ignored with_few_descriptors"#])
        .arg(std::env::current_exe().unwrap())
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
}

#[tokio::test]
#[ignore = "`a_lack_of_descriptors_is_waited_out` runs it"]
async fn with_few_descriptors() {
    let (directory, unopened) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    fill(directory.path(), MAX_SIZE, &numbered(0..1)).await;
    let (mut writer, mut reader) = open(directory.path(), MAX_SIZE).unwrap();
    let all = Vec::from_iter((0..64).map_while(|_| File::open("/dev/null").ok()));

    assert!(open(unopened.path(), MAX_SIZE).as_ref().is_err_and(OpenError::is_shortage));
    let mut synced = writer.append(numbered(1..2).remove(0), 1).await.unwrap();
    while writer.has_room(1) {
        tokio::task::yield_now().await;
    }
    assert!(timeout(Duration::from_millis(300), reader.next()).await.is_err());
    assert!((&mut synced).now_or_never().is_none());

    drop(all);
    synced.await.unwrap();
    for expected in numbered(0..2) {
        assert_eq!(next_entry(&mut reader).await.0, expected);
    }
}
