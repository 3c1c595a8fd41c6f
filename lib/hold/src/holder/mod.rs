//! Holding as a state machine: records, commands and results go in, [`Job`]s come out.
//!
//! It does no I/O and reads no clock. [`intake`] stores what the sink offers, [`release`] sends it
//! again, [`commands`] does an operator's bidding, and [`compaction`] frees space. All change the
//! [`Index`] through [`writes`], and only once the change is on the disk, except that an entry is
//! forgotten as soon as it is settled: a crash can then repeat a record, but never lose one.

mod commands;
mod compaction;
mod intake;
mod release;
mod writes;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use bytes::Bytes;
use commands::Discard;
use foldhash::HashMap;
use intake::Offer;
use release::Route;
use tokio::{sync::oneshot, time::Instant};
use writes::Write;

use crate::{
    Address, Held, HoldError, Recovery, Totals, entry,
    index::{Index, Placer, QueueId, RouteId, Slot},
};

/// Work for the driver.
#[derive(Debug)]
pub(crate) enum Job {
    /// Answered by `on_synced`. There is one at a time.
    Append(Vec<(Bytes, u32)>),
    /// A round's offsets and lengths; answered by `on_read`.
    Read(u64, Vec<(u64, usize)>),
    /// A round's records; answered by `on_sent`.
    Send(u64, Vec<Held>),
    ReleaseBefore(u64),
}

/// Entries that are read together, for one purpose.
#[derive(Debug)]
struct Round {
    purpose: Purpose,
    slots: Vec<(QueueId, Slot)>,
    /// What they hold, once they are read.
    held: Vec<Held>,
}

#[derive(Debug)]
enum Purpose {
    Release(RouteId),
    Discard(crate::Selection),
    Move,
}

#[derive(Debug)]
pub(crate) struct Holder {
    sink_type: &'static str,
    max_size: u64,
    placer: Placer,
    index: Index,
    totals: Totals,
    jobs: VecDeque<Job>,

    next_id: u64,
    offers: VecDeque<Offer>,
    /// The offers that wait for a closing queue.
    deferred: HashMap<QueueId, Vec<Offer>>,

    /// `released <= synced <= end`, as offsets in the log.
    released: u64,
    synced: u64,
    end: u64,
    /// Entries that are to be appended, and those that are being, with the room that they take.
    unwritten: Vec<(Bytes, Write)>,
    writing: VecDeque<(u64, Write)>,
    is_appending: bool,
    /// The id and offset of each entry that the log does not yet show as settled.
    settled: Vec<[u64; 2]>,
    /// How many readers there are of the log from each offset on.
    pins: BTreeMap<u64, usize>,

    /// The destinations that have entries to send.
    routes: HashMap<RouteId, Route>,
    /// Those of them that are in no round, by when the next may begin.
    due: BTreeSet<(Instant, u64, RouteId)>,
    rounds: BTreeMap<u64, Round>,
    next_number: u64,
    next_move: Option<Instant>,
    /// No more rounds begin.
    pub is_paused: bool,

    discards: VecDeque<Discard>,
    /// Told once there is nothing to do but wait.
    idle_waiters: Vec<oneshot::Sender<()>>,
}

impl Holder {
    /// `end` is the offset of the log's next entry, and how many records it has ever had.
    pub fn new(
        sink_type: &'static str,
        max_size: u64,
        recovery: Recovery,
        (end, records): (u64, u64),
        now: Instant,
    ) -> Self {
        let (placer, lost) = (recovery.placer.clone(), recovery.lost);
        let (entries, leftovers) = recovery.finish();
        let last_id = entries.last().map_or(0, |(_, slot)| *slot.ids().end());
        let mut holder = Self {
            sink_type,
            max_size,
            placer,
            index: Index::new(max_size),
            totals: Totals { lost, ..Totals::default() },
            jobs: VecDeque::new(),
            // An id that an operator has seen never comes to mean another record.
            next_id: records.max(last_id) + 1,
            offers: VecDeque::new(),
            deferred: HashMap::default(),
            released: 0,
            synced: end,
            end,
            unwritten: Vec::new(),
            writing: VecDeque::new(),
            is_appending: false,
            settled: leftovers,
            pins: BTreeMap::new(),
            routes: HashMap::default(),
            due: BTreeSet::new(),
            rounds: BTreeMap::new(),
            next_number: 0,
            next_move: None,
            is_paused: false,
            discards: VecDeque::new(),
            idle_waiters: Vec::new(),
        };
        for (place, slot) in entries {
            holder.index.insert(place, slot);
            holder.review(place.queue, now);
        }
        holder
    }

    pub fn is_empty(&self) -> bool {
        self.index.queues.is_empty()
    }

    /// Whether it has records that those for this address must not overtake.
    pub fn holds(&self, address: &Address) -> bool {
        self.index.queues.contains_key(&self.placer.ordered(address).queue)
    }

    pub fn totals(&self) -> Totals {
        Totals { records: self.index.records, bytes: self.index.bytes, ..self.totals }
    }

    /// Resolves once all that could be done at once is done, and is on the disk.
    pub fn idle(&mut self) -> oneshot::Receiver<()> {
        let (waiter, idle) = oneshot::channel();
        self.idle_waiters.push(waiter);
        idle
    }

    /// All that can be begun now.
    pub fn take_jobs(&mut self, now: Instant) -> VecDeque<Job> {
        self.advance_discards(now);
        self.admit_offers();
        if !self.is_paused {
            self.begin_releases(now);
            self.begin_move(now);
        }
        self.begin_append();
        let needed = [self.index.oldest(), self.pins.keys().next().copied(), Some(self.synced)];
        if let Some(offset) = needed.into_iter().flatten().min().filter(|it| *it > self.released) {
            self.released = offset;
            self.jobs.push_back(Job::ReleaseBefore(offset));
        }
        if !self.idle_waiters.is_empty() && self.rounds.is_empty() && self.is_saved() {
            self.idle_waiters.drain(..).for_each(|waiter| _ = waiter.send(()));
        }
        std::mem::take(&mut self.jobs)
    }

    /// When there may be a job that no result, record or command has to bring about.
    pub fn wake_at(&self) -> Option<Instant> {
        let release = self.due.first().filter(|_| self.may_release()).map(|(due, ..)| *due);
        release.into_iter().chain(self.next_move).min().filter(|_| !self.is_paused)
    }

    /// Takes a round's entries; `None` is one that is lost.
    pub fn on_read(
        &mut self,
        number: u64,
        entries: Vec<Option<Bytes>>,
        now: Instant,
    ) -> Result<(), HoldError> {
        let Some(Round { purpose, slots, .. }) = self.rounds.remove(&number) else { return Ok(()) };
        self.unpin(slots.iter().map(|(_, slot)| slot.offset).min().unwrap_or_default());
        if let Purpose::Move = purpose {
            self.finish_move(slots.into_iter().zip(entries), now);
            return Ok(());
        }
        let mut round = Round { purpose, slots: Vec::new(), held: Vec::new() };
        for ((queue, slot), bytes) in slots.into_iter().zip(entries) {
            if let Some(bytes) = bytes {
                round.held.push(entry::decode(self.sink_type, bytes)?);
                round.slots.push((queue, slot));
            } else {
                self.totals.lost += self.forget(queue, slot.id);
                self.free(queue, now);
            }
        }
        if let Purpose::Discard(selection) = &round.purpose {
            self.finish_discard(selection, round.slots.into_iter().zip(round.held), now);
        } else {
            self.jobs.push_back(Job::Send(number, round.held.clone()));
            self.rounds.insert(number, round);
        }
        Ok(())
    }

    /// Keeps the log from `offset` on until it is unpinned.
    pub fn pin(&mut self, offset: u64) {
        *self.pins.entry(offset).or_default() += 1;
    }

    pub fn unpin(&mut self, offset: u64) {
        if *self.pins.entry(offset).and_modify(|count| *count -= 1).or_default() == 0 {
            self.pins.remove(&offset);
        }
    }

    fn begin_round(&mut self, purpose: Purpose, slots: Vec<(QueueId, Slot)>) {
        self.pin(slots.iter().map(|(_, slot)| slot.offset).min().unwrap_or_default());
        let places = slots.iter().map(|(_, slot)| (slot.offset, slot.len as usize)).collect();
        self.next_number += 1;
        self.jobs.push_back(Job::Read(self.next_number, places));
        self.rounds.insert(self.next_number, Round { purpose, slots, held: Vec::new() });
    }

    /// Drops an entry, and returns how many records it had.
    fn forget(&mut self, queue: QueueId, id: u64) -> u64 {
        let slot = self.index.remove(queue, id);
        self.settled.extend(slot.map(|slot| [slot.id, slot.offset]));
        slot.map_or(0, |slot| slot.records.into())
    }

    /// Notes that a round or a rewrite is done with one of the queue's entries.
    fn free(&mut self, id: QueueId, now: Instant) {
        self.index.queues.entry(id).and_modify(|queue| queue.busy -= 1);
        self.review(id, now);
    }

    /// After any change to a queue: removes it if it is empty, and lists it if it can be sent.
    fn review(&mut self, id: QueueId, now: Instant) {
        let Some(queue) = self.index.queues.get_mut(&id).filter(|queue| queue.busy == 0) else {
            return;
        };
        let is_sendable = queue.sendable().next().is_some();
        if queue.slots.is_empty() && queue.arriving == 0 {
            self.index.queues.remove(&id);
            self.resume(id);
        } else if is_sendable && !std::mem::replace(&mut queue.is_listed, true) {
            let (route, is_urgent) = (queue.route, queue.is_closing);
            self.list(route, id, is_urgent, now);
        } else if !is_sendable && !queue.slots.is_empty() {
            self.reopen(id);
        }
    }
}
