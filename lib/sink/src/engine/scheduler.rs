//! Partitions records into lanes, and decides which batch is sent next.
//!
//! A batch that [`Scheduler::next`] hands out is *out* until it is given back through `finish` or
//! `requeue`, and an exclusive lane sends nothing else meanwhile. Lanes and routes exist only
//! while they hold something.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use foldhash::HashMap;
use slab::Slab;
use tokio::time::Instant;

use super::{
    batch::{Batch, OpenBatch, Origin, Slot},
    lane::Lane,
    pacer::Pacer,
    route::Route,
    uplink::Uplink,
};
use crate::{Destination, RefusalKind, Settings, sequence::KeyedPartition};

#[derive(Debug)]
pub(super) struct Scheduler {
    settings: Arc<Settings>,
    lanes: Slab<Lane>,
    routes: Slab<Route>,
    route_ids: HashMap<Destination, usize>,
    /// Routes that had something to send when last touched, in turn.
    runnable: VecDeque<usize>,
    /// When each open batch may leave, and its lane. All wait equally long, so this is in order.
    lingering: BTreeMap<u64, (Instant, usize)>,
    backing_off: BTreeMap<(Instant, u64), Batch>,
    next_timer: u64,
    calls: usize,
    pacer: Pacer,
    uplink: Uplink,
    pub parked_records: usize,
}

impl Scheduler {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self {
            lanes: Slab::new(),
            routes: Slab::new(),
            route_ids: HashMap::default(),
            runnable: VecDeque::new(),
            lingering: BTreeMap::new(),
            backing_off: BTreeMap::new(),
            next_timer: 0,
            calls: 0,
            pacer: Pacer::new(settings.concurrency.rate),
            uplink: Uplink::new(settings.timeout),
            parked_records: 0,
            settings,
        }
    }

    /// Finds or opens a lane, into which the caller must then push.
    pub fn lane(&mut self, destination: &Destination, key: &str) -> usize {
        let Settings { batching, concurrency, format, fallback, .. } = &*self.settings;
        let route = self.route_ids.get(destination).copied().unwrap_or_else(|| {
            let route = self
                .routes
                .insert(Route::new(destination.clone(), concurrency.per_destination.clone()));
            self.route_ids.insert(destination.clone(), route);
            route
        });
        self.routes[route].lanes.get(key).copied().unwrap_or_else(|| {
            let key = Arc::<str>::from(key);
            let lane = self.lanes.insert(Lane {
                route,
                key: Arc::clone(&key),
                exclusive: !key.is_empty() || concurrency.total == 1,
                overhead: format.overhead(destination, fallback.as_ref()),
                max_weight: if key.is_empty() {
                    batching.max_bytes
                } else {
                    batching.max_keyed_bytes
                },
                sealed: VecDeque::new(),
                open: None,
                expected: (0, 0),
                out: 0,
                listed: false,
            });
            self.routes[route].lanes.insert(key, lane);
            lane
        })
    }

    /// Adds a record to the lane's open batch.
    pub fn push(&mut self, id: usize, origin: Origin, wire: &[u8], weight: usize, now: Instant) {
        let lane = &self.lanes[id];
        if lane.open.as_ref().is_some_and(|open| open.weight + weight > lane.max_weight) {
            self.seal(id);
        }
        let (lane, batching) = (&mut self.lanes[id], &self.settings.batching);
        let open = lane.open.get_or_insert_with(|| {
            self.next_timer += 1;
            self.lingering.insert(self.next_timer, (now + batching.linger, id));
            let (records, bytes) = lane.expected;
            OpenBatch {
                wire: Vec::with_capacity(bytes + bytes / 32),
                records: Vec::with_capacity(records),
                weight: lane.overhead,
                timer: Some(self.next_timer),
            }
        });
        open.wire.extend_from_slice(wire);
        open.records.push(Slot { origin, bytes: wire.len() });
        open.weight += weight;
        if open.records.len() >= batching.max_records || open.weight >= lane.max_weight {
            self.seal(id);
        }
    }

    /// Lets every open batch leave as soon as its lane is free.
    pub fn hurry(&mut self) {
        self.ripen(|_| true);
    }

    /// The next batch to send, if one may be sent now.
    pub fn next(&mut self, now: Instant) -> Option<Batch> {
        self.ripen(|deadline| deadline <= now);
        while let Some(entry) = self.backing_off.first_entry().filter(|entry| entry.key().0 <= now)
        {
            let batch = entry.remove();
            let route = self.lanes[batch.lane].route;
            self.routes[route].due.push_back(batch);
            self.list_route(route);
        }
        if !self.may_call() || self.pacer.closed_until().is_some_and(|end| now < end) {
            return None;
        }
        while let Some(id) = self.runnable.pop_front() {
            self.routes[id].listed = false;
            if let Some(mut batch) = self.take(id) {
                self.trim(&mut batch);
                batch.share = self.uplink.take(batch.wire.len());
                batch.epoch = self.routes[id].window.epoch;
                self.routes[id].calls += 1;
                self.calls += 1;
                self.pacer.count(now);
                self.list_route(id);
                return Some(batch);
            }
        }
        None
    }

    /// When [`next`](Self::next) may have something that it does not have now.
    pub fn wake_at(&self, now: Instant) -> Option<Instant> {
        if !self.runnable.is_empty() && self.may_call() {
            return Some(self.pacer.closed_until().unwrap_or(now));
        }
        let linger = self.lingering.first_key_value().map(|(_, (deadline, _))| *deadline);
        let backoff = self.backing_off.first_key_value().map(|((deadline, _), _)| *deadline);
        linger.into_iter().chain(backoff).min()
    }

    /// Notes that the batch's call has ended. The batch stays out.
    pub fn answered(&mut self, batch: &Batch, refusal: Option<RefusalKind>, took: Duration) {
        let id = self.lanes[batch.lane].route;
        let route = &mut self.routes[id];
        match refusal {
            None => {
                route.window.grow();
                self.uplink.on_success(batch.share, took);
            }
            Some(RefusalKind::TimedOut) => {
                route.window.shrink(batch.epoch, route.calls);
                self.uplink.on_timeout(batch.share);
            }
            Some(RefusalKind::Overloaded) => route.window.shrink(batch.epoch, route.calls),
            Some(_) => {}
        }
        self.uplink.release(batch.share);
        route.calls -= 1;
        self.calls -= 1;
        self.list_route(id);
    }

    /// Sends the batch again at `deadline`. It stays out.
    pub fn park(&mut self, batch: Batch, deadline: Instant) {
        self.routes[self.lanes[batch.lane].route].parked += 1;
        self.parked_records += batch.records.len();
        self.next_timer += 1;
        self.backing_off.insert((deadline, self.next_timer), batch);
    }

    /// Replaces an out batch by others, which go first in its lane.
    pub fn requeue<const N: usize>(&mut self, lane: usize, batches: [Batch; N]) {
        batches.into_iter().rev().for_each(|batch| self.lanes[lane].sealed.push_front(batch));
        self.finish(lane);
    }

    /// If the lane of an out batch has a key, removes all that is queued behind that batch.
    pub fn evict(&mut self, id: usize) -> Option<(KeyedPartition, VecDeque<Batch>)> {
        let lane = &self.lanes[id];
        let partition = (self.routes[lane.route].destination.clone(), Arc::clone(&lane.key));
        (!lane.key.is_empty()).then(|| {
            self.seal(id);
            (partition, std::mem::take(&mut self.lanes[id].sealed))
        })
    }

    /// Notes that one of the lane's out batches is done with.
    pub fn finish(&mut self, id: usize) {
        self.lanes[id].out -= 1;
        if !self.lanes[id].is_idle() {
            return self.list_lane(id);
        }
        let lane = self.lanes.remove(id);
        let route = &mut self.routes[lane.route];
        route.lanes.remove(&lane.key);
        if route.lanes.is_empty() {
            self.route_ids.remove(&self.routes.remove(lane.route).destination);
        }
    }

    fn may_call(&self) -> bool {
        self.calls < self.settings.concurrency.total && self.uplink.has_reserve()
    }

    /// Cuts an out batch down to what the uplink can carry. The rest goes first in its lane.
    fn trim(&mut self, batch: &mut Batch) {
        if let Some(rest) = batch.trim(batch.max_bytes.min(self.uplink.request_bytes())) {
            self.lanes[batch.lane].sealed.push_front(rest);
            self.list_lane(batch.lane);
        }
    }

    /// A retry that is due, or else the first batch of the next ready lane.
    ///
    /// A route that finds the uplink full has a call in flight, whose answer lists it again.
    fn take(&mut self, id: usize) -> Option<Batch> {
        let route = Some(&mut self.routes[id])
            .filter(|route| route.is_runnable() && (route.calls == 0 || self.uplink.has_room()))?;
        if let Some(batch) = route.due.pop_front() {
            route.parked -= 1;
            self.parked_records -= batch.records.len();
            return Some(batch);
        }
        let id = route.ready.pop_front()?;
        let lane = &mut self.lanes[id];
        let batch = lane.sealed.pop_front().or_else(|| lane.close(id, &route.destination))?;
        lane.listed = false;
        lane.out += 1;
        self.list_lane(id);
        Some(batch)
    }

    fn seal(&mut self, id: usize) {
        let lane = &mut self.lanes[id];
        if let Some(timer) = lane.open.as_ref().and_then(|open| open.timer) {
            self.lingering.remove(&timer);
        }
        let batch = lane.close(id, &self.routes[lane.route].destination);
        lane.sealed.extend(batch);
        self.list_lane(id);
    }

    fn ripen(&mut self, is_over: impl Fn(Instant) -> bool) {
        while let Some(entry) = self.lingering.first_entry().filter(|entry| is_over(entry.get().0))
        {
            let (_, id) = entry.remove();
            self.lanes[id].open.iter_mut().for_each(|open| open.timer = None);
            self.list_lane(id);
        }
    }

    fn list_lane(&mut self, id: usize) {
        let lane = &mut self.lanes[id];
        if !lane.listed && lane.is_ready() {
            lane.listed = true;
            let route = lane.route;
            self.routes[route].ready.push_back(id);
            self.list_route(route);
        }
    }

    fn list_route(&mut self, id: usize) {
        let route = &mut self.routes[id];
        if !route.listed && route.is_runnable() {
            route.listed = true;
            self.runnable.push_back(id);
        }
    }
}
