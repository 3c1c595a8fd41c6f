//! Seeded crashes and damage, checked against a model of what must survive.

use std::{collections::VecDeque, fs};

use bytes::Bytes;
use fastrand::Rng;
use tempfile::TempDir;
use vector_gcp_buffer::open;

use crate::{HEADER, PREAMBLE, drain, edit, fill, next_entry, segments};

const MAX_SIZE: u64 = 32_000;

fn entries(rng: &mut Rng, count: usize) -> Vec<Bytes> {
    let mut entry = || (0..rng.usize(8..300)).map(|_| rng.u8(..)).collect();
    (0..count).map(|_| entry()).collect()
}

#[tokio::test]
async fn damage_costs_exactly_the_entries_that_it_touches() {
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let directory = TempDir::new().unwrap();
        let written = entries(rng, 40);
        fill(directory.path(), MAX_SIZE, &written).await;

        let mut unplaced = written.iter();
        let mut survivors = Vec::new();
        for path in segments(directory.path()) {
            let original = fs::read(&path).unwrap();
            let mut bytes = original.clone();
            let at = rng.usize(..bytes.len());
            match rng.u8(..7) {
                0 => bytes[at] ^= 1 << rng.u8(..8),
                1 => bytes[at..(at + 512).min(original.len())].fill(0),
                2 => bytes.truncate(at),
                3 => bytes.extend_from_slice(&original[at..]),
                4 => bytes.clear(),
                _ => {}
            }
            if bytes.is_empty() { fs::remove_file(&path) } else { fs::write(&path, &bytes) }
                .unwrap();

            let mut start = PREAMBLE;
            while start < original.len() {
                let entry = unplaced.next().unwrap();
                let range = start..start + HEADER + entry.len();
                start = range.end;
                if bytes.get(range.clone()) == original.get(range) {
                    survivors.push(entry.clone());
                }
            }
        }
        let appended_later = entries(rng, 2);
        fill(directory.path(), MAX_SIZE, &appended_later).await;

        let lost = 2 * (written.len() - survivors.len()) as u64;
        let (read, damage) = drain(directory.path()).await;
        assert_eq!(read, [survivors, appended_later].concat(), "seed {seed}");
        assert_eq!(damage.iter().map(|damage| damage.records).sum::<u64>(), lost, "seed {seed}");
    }
}

/// A power cut is staged by putting the files back to a moment in a run: progress as it was before
/// the last appends, and those appends written only in part.
#[tokio::test]
async fn crashes_keep_what_was_synced_and_report_no_damage() {
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let directory = TempDir::new().unwrap();
        let path = directory.path();
        let mut held = VecDeque::new();
        for _ in 0..5 {
            let (_, mut reader) = open(path, MAX_SIZE).unwrap();
            for _ in 0..rng.usize(..=held.len()) {
                let (bytes, lease) = next_entry(&mut reader).await;
                assert_eq!(Some(bytes), held.pop_front(), "seed {seed}");
                lease.release();
            }
            reader.close().await;

            let (mut writer, reader) = open(path, MAX_SIZE).unwrap();
            let count = rng.usize(..8);
            for entry in entries(rng, count) {
                writer.append(entry.clone(), 1).await.unwrap().await.unwrap();
                held.push_back(entry);
            }
            let progress = fs::read(path.join("progress")).unwrap();
            let size = |path: &_| fs::metadata(path).unwrap().len() as usize;
            let synced_before = segments(path).pop().map(|last| (size(&last), last));
            let mut unsynced = entries(rng, 4);
            for entry in &unsynced {
                writer.append(entry.clone(), 1).await.unwrap();
            }
            drop(writer);
            reader.close().await;

            fs::write(path.join("progress"), progress).unwrap();
            let last = segments(path).pop().unwrap();
            let floor = synced_before.filter(|(_, path)| *path == last).map_or(0, |(size, _)| size);
            let mut end = size(&last);
            let cut = rng.usize(floor..=end);
            while end > cut.max(PREAMBLE) {
                end -= HEADER + unsynced.pop().unwrap().len();
            }
            let garbage = if cut < PREAMBLE { 0 } else { rng.usize(..2) * 100 };
            edit(&last, |bytes| {
                let torn: Vec<_> = bytes[cut..].iter().take(garbage).map(|byte| !byte).collect();
                bytes.splice(cut.., torn);
            });
            held.extend(unsynced);
        }
        assert_eq!(drain(path).await, (held.into(), vec![]), "seed {seed}");
    }
}
