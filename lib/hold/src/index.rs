//! Where each held entry is, by the queue that it waits in.

use std::{
    collections::{BTreeMap, VecDeque},
    hash::{BuildHasher, RandomState},
    ops::RangeInclusive,
};

use foldhash::HashMap;
use vector_gcp_buffer::Log;

use crate::{Address, Held, Kind};

/// The store is full once its index takes about this much memory.
const MAX_MEMORY: usize = 64 << 20;
const SLOT_MEMORY: usize = 2 * size_of::<Slot>();
const QUEUE_MEMORY: usize = 2 * size_of::<(QueueId, Queue)>() + 32;

/// Records at fault that have no key share a queue with at most this many others.
const LOOSE_QUEUE_IDS: u64 = 1024;

/// A hash of a destination and a key, which may be long. If two should ever collide, one key waits
/// behind another's records, and no order is broken.
pub(crate) type QueueId = u64;
/// A hash of a destination.
pub(crate) type RouteId = u64;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub queue: QueueId,
    pub route: RouteId,
    /// Whether an entry at fault stops those behind it.
    pub is_keyed: bool,
}

/// Its keys are random, so no event can aim at another's queue.
#[derive(Clone, Debug)]
pub(crate) struct Placer {
    hasher: RandomState,
    /// The config's destination then replaces whichever is stored.
    has_one_destination: bool,
}

impl Placer {
    pub fn new(has_one_destination: bool) -> Self {
        Self { hasher: RandomState::new(), has_one_destination }
    }

    /// The place of records that keep their order.
    pub fn ordered(&self, Address { destination, key }: &Address) -> Place {
        let route = self.hasher.hash_one((!self.has_one_destination).then_some(destination));
        Place { queue: self.hasher.hash_one((route, key)), route, is_keyed: !key.is_empty() }
    }

    pub fn place(&self, id: u64, held: &Held) -> Place {
        let mut place = self.ordered(&held.address);
        if !place.is_keyed && held.why.kind == Kind::Fault {
            place.queue = self.hasher.hash_one((place.queue, id / LOOSE_QUEUE_IDS));
        }
        place
    }
}

/// One entry.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    pub id: u64,
    pub offset: u64,
    pub len: u32,
    pub records: u16,
    pub state: State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Sound,
    Faulty,
    /// At fault, and an operator has asked for another attempt.
    Retrying,
}

impl Slot {
    pub fn new(id: u64, offset: u64, len: usize, held: &Held) -> Self {
        let state = if held.why.kind == Kind::Fault { State::Faulty } else { State::Sound };
        Self { id, offset, len: len as u32, records: held.records.len() as u16, state }
    }

    pub fn ids(&self) -> RangeInclusive<u64> {
        self.id..=self.id + u64::from(self.records) - 1
    }

    pub fn size(&self) -> u64 {
        Log::stored_len(self.len as usize)
    }
}

#[derive(Debug)]
pub(crate) struct Queue {
    pub route: RouteId,
    pub is_keyed: bool,
    /// By id.
    pub slots: VecDeque<Slot>,
    /// New entries that are on their way to the disk.
    pub arriving: u32,
    /// The rounds and rewrites that have its entries. No other may begin until they end.
    pub busy: u32,
    /// Whether it is in its route's `ready`.
    pub is_listed: bool,
    /// All that it has is being sent, so a newcomer waits to go straight to the sink. Otherwise the
    /// queue of a busy key would never be empty.
    pub is_closing: bool,
}

impl Queue {
    /// The entries that may be sent now, in order. On a key, one that is retried goes alone, since
    /// the present config may take it out of the key's order.
    pub fn sendable(&self) -> impl Iterator<Item = &Slot> {
        let is_retry = self.slots.front().is_some_and(|first| first.state == State::Retrying);
        let in_order = move |(index, slot): &(usize, &Slot)| {
            !self.is_keyed || if is_retry { *index == 0 } else { slot.state == State::Sound }
        };
        let slots = self.slots.iter().enumerate().take_while(in_order).map(|(_, slot)| slot);
        slots.filter(|slot| slot.state != State::Faulty)
    }

    pub fn slot(&mut self, id: u64) -> Option<&mut Slot> {
        let at = self.slots.binary_search_by_key(&id, |slot| slot.id).ok()?;
        self.slots.get_mut(at)
    }
}

#[derive(Debug)]
pub(crate) struct Index {
    pub queues: HashMap<QueueId, Queue>,
    /// How many entries begin in each `grain` bytes of the log.
    stretches: BTreeMap<u64, u32>,
    grain: u64,
    slots: usize,
    pub records: u64,
    pub bytes: u64,
}

impl Index {
    pub fn new(max_size: u64) -> Self {
        Self {
            queues: HashMap::default(),
            stretches: BTreeMap::new(),
            grain: (max_size / 256).clamp(1, 1 << 20),
            slots: 0,
            records: 0,
            bytes: 0,
        }
    }

    pub fn is_full(&self) -> bool {
        self.slots * SLOT_MEMORY + self.queues.len() * QUEUE_MEMORY >= MAX_MEMORY
    }

    /// No entry begins before this offset, and the oldest begins soon after it.
    pub fn oldest(&self) -> Option<u64> {
        self.stretches.first_key_value().map(|(stretch, _)| stretch * self.grain)
    }

    pub fn queue(&mut self, place: Place) -> &mut Queue {
        self.queues.entry(place.queue).or_insert_with(|| Queue {
            route: place.route,
            is_keyed: place.is_keyed,
            slots: VecDeque::with_capacity(1),
            arriving: 0,
            busy: 0,
            is_listed: false,
            is_closing: false,
        })
    }

    /// Every entry, in no order.
    pub fn slots(&self) -> impl Iterator<Item = (QueueId, &Queue, &Slot)> {
        self.queues
            .iter()
            .flat_map(|(id, queue)| queue.slots.iter().map(move |slot| (*id, queue, slot)))
    }

    pub fn insert(&mut self, place: Place, slot: Slot) {
        let slots = &mut self.queue(place).slots;
        slots.insert(slots.partition_point(|other| other.id < slot.id), slot);
        self.count(slot);
    }

    /// Leaves the queue in place, even if it is empty.
    pub fn remove(&mut self, queue: QueueId, id: u64) -> Option<Slot> {
        let slots = &mut self.queues.get_mut(&queue)?.slots;
        let slot = slots.remove(slots.binary_search_by_key(&id, |slot| slot.id).ok()?)?;
        if slots.len() < slots.capacity() / 4 {
            slots.shrink_to(slots.len() * 2);
        }
        self.uncount(slot);
        Some(slot)
    }

    /// Returns whether there is such an entry.
    pub fn relocate(&mut self, queue: QueueId, id: u64, offset: u64) -> bool {
        let Some(slot) = self.queues.get_mut(&queue).and_then(|queue| queue.slot(id)) else {
            return false;
        };
        let old = std::mem::replace(slot, Slot { offset, ..*slot });
        self.uncount(old);
        self.count(Slot { offset, ..old });
        true
    }

    fn count(&mut self, slot: Slot) {
        *self.stretches.entry(slot.offset / self.grain).or_default() += 1;
        self.slots += 1;
        self.records += u64::from(slot.records);
        self.bytes += slot.size();
    }

    fn uncount(&mut self, slot: Slot) {
        let stretch = slot.offset / self.grain;
        if *self.stretches.entry(stretch).and_modify(|count| *count -= 1).or_default() == 0 {
            self.stretches.remove(&stretch);
        }
        self.slots -= 1;
        self.records -= u64::from(slot.records);
        self.bytes -= slot.size();
    }
}
