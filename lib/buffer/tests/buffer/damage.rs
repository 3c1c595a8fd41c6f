use std::fs;

use bytes::Bytes;
use tempfile::TempDir;

use crate::{HEADER, MAX_SIZE, PREAMBLE, drain, edit, fill, numbered, segments};

/// Three segments of three entries.
async fn nine_entries() -> TempDir {
    let directory = TempDir::new().unwrap();
    fill(directory.path(), MAX_SIZE, &numbered(0..9)).await;
    directory
}

#[tokio::test]
async fn a_flipped_bit_in_any_field_costs_one_entry() {
    let second = PREAMBLE + HEADER + 100;
    for field in [0, 8, 16, 20, 23, 24, 28, HEADER + 50] {
        let directory = nine_entries().await;
        let file = &segments(directory.path())[1];
        edit(file, |bytes| bytes[second + field] ^= 0x40);
        let (entries, damage) = drain(directory.path()).await;
        assert_eq!(entries, numbered((0..4).chain(5..9)));
        let report = format!(
            "disk buffer damage in {} at offset {second}: entries are corrupt or cut short; 2 records (132 bytes) lost",
            file.display()
        );
        assert_eq!(damage.iter().map(ToString::to_string).collect::<Vec<_>>(), [report]);
    }
}

#[tokio::test]
async fn a_flipped_version_bit_is_reported_and_costs_nothing() {
    let directory = nine_entries().await;
    edit(&segments(directory.path())[0], |bytes| bytes[8] ^= 2);
    let (entries, damage) = drain(directory.path()).await;
    assert_eq!((entries, damage.len(), damage[0].records), (numbered(0..9), 1, 0));
}

#[tokio::test]
async fn a_missing_segment_is_counted_wherever_it_was() {
    for index in 0..3 {
        let directory = nine_entries().await;
        fs::remove_file(&segments(directory.path())[usize::from(index)]).unwrap();
        let (entries, damage) = drain(directory.path()).await;
        assert_eq!(entries, numbered((0..9).filter(|number| number / 3 != index)));
        assert_eq!((damage.len(), damage[0].records, damage[0].bytes), (1, 6, 396));
        assert_eq!(drain(directory.path()).await, (vec![], vec![]));
    }
}

#[tokio::test]
async fn broken_progress_restarts_at_the_oldest_segment() {
    let breakages: [fn(&mut Vec<u8>); 3] =
        [|bytes| bytes[20] ^= 1, |bytes| bytes[9] ^= 1, Vec::clear];
    for breakage in breakages {
        let directory = nine_entries().await;
        edit(&directory.path().join("progress"), breakage);
        let (entries, damage) = drain(directory.path()).await;
        assert_eq!((entries, damage.len()), (numbered(0..9), 1));
        assert!(damage[0].to_string().contains("may repeat"));
    }
}

#[tokio::test]
async fn a_payload_that_holds_entries_is_not_taken_for_them() {
    let directory = TempDir::new().unwrap();
    let (mut writer, reader) = vector_gcp_buffer::open(directory.path(), 1 << 30).unwrap();
    writer.append("first".into(), 1).await.unwrap().await.unwrap();
    let file = &segments(directory.path())[0];
    let so_far = fs::read(file).unwrap();
    // Long enough for the search to cross several windows.
    writer.append(so_far.repeat(5000).into(), 7).await.unwrap();
    writer.append("last".into(), 1).await.unwrap();
    drop(writer);
    reader.close().await;

    edit(file, |bytes| bytes[so_far.len()] ^= 1);
    let (entries, damage) = drain(directory.path()).await;
    assert_eq!(entries, ["first", "last"].map(Bytes::from));
    assert_eq!((damage.len(), damage[0].records), (1, 7));
}
