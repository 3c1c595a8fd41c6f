//! SIGKILL at any moment, while logs are written and rotated, loses no line and reorders none.

use std::{
    collections::HashSet,
    fs,
    sync::{Arc, Mutex},
    time::Duration,
};

use rustix::process::Signal;
use vector_gcp_emulator::{Emulator, Retention, Stored, faults};

use crate::support::{Scratch, TOPIC, pubsub_sink};

/// For each kind of buffer.
const KILLS: u32 = 50;

/// One log is rotated by renaming, and the other by copying and truncating.
const LOGS: [&str; 2] = ["renamed", "copied"];

/// The lines of one log, which are numbered from 0 and have its name as their ordering key.
#[derive(Default)]
struct Tally {
    written: u64,
    rotations: u32,
    /// Never so few that two files have the same times, which would leave their order unknown.
    writes_left: u8,
    /// How many have arrived in order, and those that came too early.
    arrived: u64,
    early: HashSet<u64>,
    duplicates: u64,
}

impl Tally {
    fn arrive(&mut self, number: u64) {
        if number == self.arrived {
            self.arrived += 1;
        } else if number < self.arrived {
            self.duplicates += 1;
        } else {
            self.early.insert(number);
        }
    }

    /// Writes some lines, the last in two parts, and sometimes rotates.
    fn write(&mut self, log: &str, scratch: &Scratch, rng: &mut fastrand::Rng) {
        let (name, count) = (format!("{log}.log"), rng.u64(3..40));
        let line = |number| format!("{log} {number} {}\n", "x".repeat(number as usize % 200));
        let text: String = (self.written..self.written + count).map(line).collect();
        let (first, rest) = text.split_at(text.len() - rng.usize(..8));
        scratch.append(&name, first);
        scratch.append(&name, rest);
        self.written += count;
        self.writes_left = self.writes_left.saturating_sub(1);
        if self.writes_left == 0 {
            (self.rotations, self.writes_left) = (self.rotations + 1, rng.u8(3..45));
            let (live, old) =
                (scratch.path(&name), scratch.path(&format!("{name}.{}", self.rotations)));
            if log == "renamed" {
                fs::rename(live, old).unwrap();
            } else {
                fs::copy(live, old).unwrap();
                scratch.write(&name, "");
            }
        }
    }
}

async fn survives_kills(seed: u64, buffer: &str) {
    let tallies = Arc::new(LOGS.map(|_| Mutex::new(Tally::default())));
    let observed = Arc::clone(&tallies);
    let emulator = Emulator::builder()
        .topic(TOPIC)
        .retention(Retention::Nothing)
        .faults(faults::random(seed, 0.02))
        .observer(move |stored| {
            let Stored::Message(message) = stored else { return };
            let words: Vec<_> = str::from_utf8(&message.data).unwrap().split(' ').collect();
            let log = LOGS.iter().position(|log| *log == words[0]).unwrap();
            observed[log].lock().unwrap().arrive(words[1].parse().unwrap());
        });
    let emulator = emulator.start().await.unwrap();
    let sink = format!("encoding.codec = 'text'\nordering_key = '{{{{ log }}}}'\n{buffer}");
    let scratch = Scratch::new(&format!(
        "[sources.logs]\ntype = 'file'\ninclude = ['*.log*']\nglob_minimum_cooldown_ms = 50\n\
         [transforms.keyed]\ntype = 'remap'\ninputs = ['logs']\nsource = '.log = slice!(.message, 0, 6)'\n{}",
        pubsub_sink(&emulator, "keyed", &sink)
    ));

    let mut rng = fastrand::Rng::with_seed(seed);
    let mut pace = tokio::time::interval(Duration::from_millis(10));
    pace.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    for _ in 0..KILLS {
        let process = scratch.start();
        // The clock only picks the moment: whichever it is, the outcome must be the same.
        for _ in 0..rng.u8(1..80) {
            pace.tick().await;
            for (log, tally) in LOGS.iter().zip(&*tallies) {
                tally.lock().unwrap().write(log, &scratch, &mut rng);
            }
        }
        let ended = process.stop(Signal::KILL).await;
        assert_eq!(ended.code, None, "{}", ended.stderr);
    }

    let process = scratch.start();
    let is_decided = |tally: &Mutex<Tally>| {
        let tally = tally.lock().unwrap();
        tally.arrived == tally.written || !tally.early.is_empty()
    };
    emulator.wait_for(|_| tallies.iter().all(is_decided)).await.unwrap();
    drop(process);
    for (log, tally) in LOGS.iter().zip(&*tallies) {
        let Tally { written, rotations, arrived, early, duplicates, .. } = &*tally.lock().unwrap();
        println!(
            "{log}: {KILLS} kills, {rotations} rotations, {written} lines, {duplicates} duplicates"
        );
        assert_eq!((early.iter().min(), arrived), (None, written), "{log}");
    }
}

#[tokio::test]
async fn kills_lose_nothing_with_the_memory_buffer() {
    survives_kills(1, "").await;
}

#[tokio::test]
async fn kills_lose_nothing_with_the_disk_buffer() {
    survives_kills(2, "buffer = { type = 'disk', max_size = 1048576 }").await;
}
