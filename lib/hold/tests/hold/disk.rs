//! A log in memory, which a kill treats as a power cut may.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex},
    time::Duration,
};

use bytes::Bytes;
use fastrand::Rng;
use tokio::{sync::Notify, time::sleep};
use vector_gcp_buffer::Log;
use vector_gcp_hold::{Disk, HoldError, Recovery, Settings};

#[derive(Clone)]
pub struct Memory(Arc<Mutex<State>>, Arc<Notify>);

struct State {
    entries: BTreeMap<u64, Bytes>,
    unwritten: VecDeque<(Bytes, u32)>,
    end: (u64, u64),
    /// What is before this can no longer be read, though a restart may still find some of it.
    released: u64,
    most_used: u64,
    rng: Rng,
}

impl Memory {
    pub fn new(seed: u64) -> Self {
        let (entries, rng) = (BTreeMap::new(), Rng::with_seed(seed));
        Self(
            Arc::new(Mutex::new(State {
                entries,
                unwritten: VecDeque::new(),
                end: (0, 0),
                released: 0,
                most_used: 0,
                rng,
            })),
            Arc::default(),
        )
    }

    pub fn open(&self, settings: &Settings) -> (Self, Recovery) {
        let state = &mut *self.0.lock().unwrap();
        let deleted = state.rng.u64(..=state.released);
        state.entries = state.entries.split_off(&deleted);
        (state.released, state.unwritten) = Default::default();
        let mut recovery = Recovery::new(settings);
        for (offset, bytes) in &state.entries {
            recovery.visit(*offset, bytes.clone()).unwrap();
        }
        (self.clone(), recovery)
    }

    /// The bytes that are not released now, and the most that ever were.
    pub fn used(&self) -> (u64, u64) {
        let state = self.0.lock().unwrap();
        (state.end.0 - state.released, state.most_used)
    }

    pub async fn mid_write(&self) {
        self.1.notified().await;
    }

    async fn take_time(&self) {
        let millis = self.0.lock().unwrap().rng.u64(..8);
        sleep(Duration::from_millis(millis)).await;
    }
}

impl Disk for Memory {
    fn end(&self) -> (u64, u64) {
        self.0.lock().unwrap().end
    }

    async fn append(&self, entries: Vec<(Bytes, u32)>) -> Result<usize, HoldError> {
        let count = {
            let state = &mut *self.0.lock().unwrap();
            state.unwritten.extend(entries);
            state.rng.usize(1..=state.unwritten.len() * 2).min(state.unwritten.len())
        };
        for _ in 0..count {
            // So a kill can come between any two.
            self.take_time().await;
            let state = &mut *self.0.lock().unwrap();
            let (bytes, records) = state.unwritten.pop_front().unwrap();
            let (offset, before) = state.end;
            state.end = (offset + Log::stored_len(bytes.len()), before + u64::from(records));
            state.entries.insert(offset, bytes);
            if !state.unwritten.is_empty() {
                self.1.notify_waiters();
            }
            state.most_used = state.most_used.max(state.end.0 - state.released);
        }
        self.take_time().await;
        Ok(count)
    }

    async fn read(&self, places: Vec<(u64, usize)>) -> Result<Vec<Option<Bytes>>, HoldError> {
        self.take_time().await;
        let state = self.0.lock().unwrap();
        let read = |(offset, len): (u64, usize)| {
            assert!(offset >= state.released, "an entry was released while it was needed");
            assert_eq!(state.entries[&offset].len(), len);
            Some(state.entries[&offset].clone())
        };
        Ok(places.into_iter().map(read).collect())
    }

    fn release_before(&self, offset: u64) {
        let mut state = self.0.lock().unwrap();
        state.released = state.released.max(offset);
    }

    async fn close(&self) {}
}
