use std::{fs, path::Path};

use bytes::Bytes;
use tempfile::TempDir;
use vector_gcp_buffer::{OpenError, Usage, open};

use crate::{MAX_SIZE, copy, drain, edit, segments};

/// Two segments of two entries, of 1, 2, 3 and 4 records. The first entry is released, the last
/// lies past the saved synced position, and a torn write follows it.
fn version_1() -> TempDir {
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/v1"))
}

#[tokio::test]
async fn version_1_stays_readable() {
    let directory = version_1();
    let (_, reader) = open(directory.path(), MAX_SIZE).unwrap();
    assert_eq!(reader.usage(), Usage { bytes: 108, records: 9 });
    reader.close().await;
    assert_eq!(
        drain(directory.path()).await,
        (["two", "three", "four"].map(Bytes::from).into(), vec![])
    );
}

#[test]
fn an_unknown_version_is_refused_and_left_alone() {
    for index in 0..3 {
        let directory = version_1();
        let mut files = segments(directory.path());
        files.push(directory.path().join("progress"));
        edit(&files[index], |bytes| {
            bytes[8] = 2;
            let checksum = crc32fast::hash(&bytes[..12]);
            bytes[12..16].copy_from_slice(&checksum.to_le_bytes());
        });
        let contents = || files.iter().map(|file| fs::read(file).unwrap()).collect::<Vec<_>>();
        let before = contents();
        let refusal = open(directory.path(), MAX_SIZE);
        assert!(matches!(refusal, Err(OpenError::UnknownVersion { version: 2, .. })));
        assert_eq!(contents(), before);
    }
}

#[test]
fn a_renamed_segment_is_refused() {
    let directory = version_1();
    fs::rename(&segments(directory.path())[0], directory.path().join("1.segment")).unwrap();
    assert!(matches!(open(directory.path(), MAX_SIZE), Err(OpenError::UnknownSegment { .. })));
}
