use tempfile::TempDir;
use vector_gcp_buffer::{Found, Log, ReadError, open_log};

use crate::{HEADER, MAX_SIZE, PREAMBLE, edit, numbered, segments};

fn scan(log: &Log) -> Vec<u8> {
    let mut numbers = Vec::new();
    log.scan::<ReadError>(|found| {
        let Found::Entry { bytes, .. } = found else { panic!("{found:?}") };
        numbers.push(bytes[0]);
        Ok(())
    })
    .unwrap();
    numbers
}

#[tokio::test]
async fn entries_are_read_by_offset_and_freed_by_segment() {
    let directory = TempDir::new().unwrap();
    let (mut writer, log) = open_log(directory.path(), MAX_SIZE).unwrap();
    let mut offsets = Vec::new();
    for entry in numbered(0..9) {
        offsets.push(log.end().0);
        writer.append(entry, 2).await.unwrap().await.unwrap();
    }
    log.release_before(offsets[4]);
    drop(writer);
    log.close().await;

    let (_, log) = open_log(directory.path(), MAX_SIZE).unwrap();
    assert_eq!((scan(&log), log.end()), ((3..9).collect(), (9 * 132, 18)));
    edit(&segments(directory.path())[0], |bytes| bytes[PREAMBLE + 132 + HEADER] ^= 1);
    for number in (3..9).rev() {
        match log.read(offsets[usize::from(number)], 100).unwrap() {
            Found::Entry { bytes, .. } => assert_eq!(bytes, [number; 100][..]),
            Found::Damage(_) => assert_eq!(number, 4),
        }
    }
    assert!(matches!(log.read(offsets[4], 100), Ok(Found::Damage(_))));
    log.release_before(u64::MAX);
    log.close().await;
    assert!(segments(directory.path()).is_empty());
}
