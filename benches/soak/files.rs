//! Applications that write logs, each rotated in one of logrotate's ways.

use std::{
    collections::VecDeque,
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use flate2::{Compression, write::GzEncoder};
use tokio::task::JoinSet;

use crate::{Result, event, ledger::Marks, pipeline::LOGS, world::World};

const KEYS_PER_LOG: usize = 32;
/// About how often each log is rotated in a soak.
const ROTATIONS: u32 = 50;
/// The least number of rotated files that a log keeps.
const KEPT: usize = 3;
const PAUSE: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Rotation {
    Rename,
    /// Nothing is written between the copy and the truncation, since no reader could save that.
    CopyTruncate,
    /// Renames, and compresses at once.
    Gzip,
}

struct Log {
    world: Arc<World>,
    rotation: Rotation,
    keys: Vec<usize>,
    /// Where each rotated file ends, from `.1` on.
    rotated: VecDeque<Marks>,
}

pub fn spawn(producers: &mut JoinSet<Result<()>>, world: &Arc<World>, rate: f64) {
    let rotations = [Rotation::Rename, Rotation::CopyTruncate, Rotation::Gzip];
    for rotation in rotations {
        let keys = world.ledger.new_keys(KEYS_PER_LOG);
        let log = Log { world: world.clone(), rotation, keys, rotated: VecDeque::new() };
        producers.spawn_blocking(move || log.write(rate / rotations.len() as f64));
    }
}

impl Log {
    fn write(mut self, rate: f64) -> Result<()> {
        let world = self.world.clone();
        fs::create_dir_all(world.directory.join(LOGS))?;
        let mut keys = world.rng(&format!("{:?} keys", self.rotation));
        let mut times = world.rng(&format!("{:?} times", self.rotation));
        let mut written = 0;
        while !world.is_over() {
            let mut file = File::options().create(true).append(true).open(self.path(""))?;
            let end = Instant::now() + world.interval(ROTATIONS, &mut times);
            while Instant::now() < end && !world.is_over() {
                thread::sleep(PAUSE);
                let due = (world.start.elapsed().min(world.duration).as_secs_f64() * rate) as u64;
                let next = |_| world.ledger.write(self.keys[keys.usize(..KEYS_PER_LOG)]);
                file.write_all(
                    event::lines(&Vec::from_iter((written..due).map(next)))?.as_bytes(),
                )?;
                written = due;
            }
            self.rotate(&file)?;
        }
        Ok(())
    }

    /// A file is deleted only once its events are settled: before that, a loss would be our own.
    fn rotate(&mut self, file: &File) -> io::Result<()> {
        let ledger = &self.world.ledger;
        while self.rotated.len() >= KEPT
            && self.rotated.back().is_some_and(|marks| ledger.is_settled_up_to(marks))
        {
            fs::remove_file(self.rotated_path(self.rotated.len()))?;
            self.rotated.pop_back();
        }
        for number in (1..=self.rotated.len()).rev() {
            fs::rename(self.rotated_path(number), self.rotated_path(number + 1))?;
        }
        self.rotated.push_front(ledger.marks(&self.keys));

        let (live, first) = (self.path(""), self.path(".1"));
        match self.rotation {
            Rotation::Rename => fs::rename(live, first),
            Rotation::CopyTruncate => fs::copy(live, first).and_then(|_| file.set_len(0)),
            Rotation::Gzip => {
                fs::rename(live, &first)?;
                let archive = File::create(self.rotated_path(1))?;
                let mut encoder = GzEncoder::new(archive, Compression::fast());
                io::copy(&mut File::open(&first)?, &mut encoder)?;
                encoder.finish()?;
                fs::remove_file(first)
            }
        }
    }

    fn rotated_path(&self, number: usize) -> PathBuf {
        let extension = if self.rotation == Rotation::Gzip { ".gz" } else { "" };
        self.path(&format!(".{number}{extension}"))
    }

    fn path(&self, suffix: &str) -> PathBuf {
        self.world.directory.join(LOGS).join(format!("{:?}.log{suffix}", self.rotation))
    }
}
