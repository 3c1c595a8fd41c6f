//! The thread that polls the files and reads them in turns.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::{runtime::Handle, sync::mpsc};
use vector_gcp_component::{Meter, Shutdown};

use super::{
    checkpoint::{Ledger, Past},
    config::Settings,
    discovery::Discovery,
    lines::Ending,
    parcels::{Packer, Parcel},
    queues::{self, Queues},
    tail::{News, Tails},
};

/// The pause between polls doubles while nothing happens. The more files, the longer the shortest.
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const PAUSE_PER_FILE: Duration = Duration::from_micros(200);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// A scan is repeated if the files that it found turn out to have been rotated meanwhile.
const SCANS_PER_POLL: usize = 4;

pub(super) struct Reader {
    tails: Tails,
    discovery: Discovery,
    packer: Packer,
    polled_at: Instant,
    pause: Duration,
    /// The tails that have something to do.
    queues: Queues,
    /// The queue at or after this key has the next turn.
    next_queue: u64,
    /// Only what the next start could not find is still read.
    is_stopping: bool,
}

impl Reader {
    pub fn new(
        settings: Arc<Settings>,
        past: Past,
        ledger: Arc<Ledger>,
        meter: Meter,
        bad_lines: vector_gcp_source::BadLines,
    ) -> Self {
        let (mut tails, now) = (Tails::new(), Instant::now());
        Self {
            packer: Packer::new(Arc::clone(&settings), meter.clone(), bad_lines),
            discovery: Discovery::new(settings, past, ledger, meter, &mut tails, now),
            tails,
            polled_at: now,
            pause: Duration::ZERO,
            queues: Queues::new(),
            next_queue: 0,
            is_stopping: false,
        }
    }

    /// Reads until shutdown, or until nobody takes its parcels. It goes on polling while the sinks
    /// are full, so that files which are rotated away during an outage are held open.
    pub fn run(mut self, parcels: &mpsc::Sender<Parcel>, shutdown: &Shutdown) -> Self {
        let mut ready = VecDeque::new();
        while !parcels.is_closed() {
            let now = Instant::now();
            if now >= self.polled_at + self.pause || shutdown.has_begun() != self.is_stopping {
                self.is_stopping = shutdown.has_begun();
                self.poll(now);
            }
            if ready.is_empty() {
                match self.turn() {
                    Some(parcels) if parcels.is_empty() => continue,
                    Some(parcels) => ready.extend(parcels),
                    None if self.is_stopping => break,
                    None => {}
                }
            }
            Handle::current().block_on(async {
                tokio::select! {
                    biased;
                    Ok(room) = parcels.reserve(), if !ready.is_empty() => ready.pop_front().map(|parcel| room.send(parcel)),
                    () = parcels.closed() => None,
                    () = shutdown.begun(), if !self.is_stopping => None,
                    () = tokio::time::sleep_until((self.polled_at + self.pause).into()) => None,
                }
            });
        }
        self
    }

    /// To be called once every verdict is in.
    pub fn close(mut self) {
        for tail in self.tails.values_mut() {
            // If this fails, the checkpoint stays a few lines earlier.
            tail.close().ok();
        }
    }

    /// Finds out what there is to read at `now`.
    pub fn poll(&mut self, now: Instant) {
        let news = self.look(now);
        let mut is_urgent = news == News::Rotated;
        for _ in 0..SCANS_PER_POLL {
            if !self.discovery.scan(&mut self.tails, is_urgent, now) {
                break;
            }
            is_urgent = self.look(now) == News::Rotated;
        }
        self.tails.retain(|_, tail| tail.retire(now));

        self.queues = queues::line_up(self.tails.iter().filter(|(_, tail)| {
            let has_work = tail.is_behind()
                || tail.holds_up(now)
                || tail.ending(now, self.is_stopping) != Ending::Nothing;
            has_work && (!self.is_stopping || tail.is_gone())
        }));
        let pause = if news == News::None { self.pause * 2 } else { Duration::ZERO };
        let shortest = SHORTEST_PAUSE + PAUSE_PER_FILE * self.tails.len() as u32;
        (self.polled_at, self.pause) = (now, pause.max(shortest).min(LONGEST_PAUSE));
    }

    /// Gives the next file a turn, unless all that the last poll found is done.
    pub fn turn(&mut self) -> Option<Vec<Parcel>> {
        let next = self.queues.range(self.next_queue..).chain(&self.queues).next();
        let Some((&first, _)) = next else {
            self.next_queue = 0;
            return None;
        };
        let mut queue = self.queues.remove(&first)?;
        let tail = self.tails.get_mut(queue.front()?)?;
        let ending = tail.ending(self.polled_at, self.is_stopping);
        let mut parcels = Vec::new();
        if tail.is_behind() || ending != Ending::Nothing {
            parcels = tail.turn(ending, &self.packer);
        } else if tail.holds_up(self.polled_at) {
            queue.clear();
        } else {
            queue.pop_front();
        }
        if tail.is_sought {
            // Its copy comes before what is queued, and only a poll can find that.
            self.poll(Instant::now().max(self.polled_at));
        } else if !queue.is_empty() {
            self.queues.insert(first, queue);
        }
        self.next_queue = first + 1;
        Some(parcels)
    }

    /// Polls the newest first. A line that was written to a rotated file before one that is seen
    /// in its successor is then seen too.
    fn look(&mut self, now: Instant) -> News {
        let news = self.tails.values_mut().rev().map(|tail| tail.poll(now, &self.packer.meter));
        news.max().unwrap_or(News::None)
    }
}
