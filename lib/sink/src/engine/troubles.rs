//! The destinations of a service that have refused every call since their last success.
//!
//! One that has spent a budget is *failing*. One that records chose is also *isolated* once it has
//! been in trouble for a few seconds while the service as a whole seems to work: its records then
//! leave the sink, so that they hold up no others.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use tokio::time::Instant;

use crate::{Destination, Failure, Refusal, Scope};

/// With the wait for the next review, this keeps the others' delay under 5 s.
const ISOLATE_AFTER: Duration = Duration::from_millis(3500);

/// How often a sender's records may try an isolated destination.
const PROBE_INTERVAL: Duration = Duration::from_secs(1);

/// A chosen destination that nothing has tried for this long is forgotten.
pub(super) const FORGET_AFTER: Duration = Duration::from_secs(600);
const MAX_TROUBLES: usize = 16_384;

#[derive(Debug)]
pub(super) struct Trouble {
    /// When the first refused call began.
    pub since: Instant,
    last_refused: Instant,
    scope: Scope,
    /// The last refusal.
    pub failure: Arc<Failure>,
    pub is_failing: bool,
    pub is_isolated: bool,
    next_probe: Instant,
}

#[derive(Debug, Default)]
pub(super) struct Troubles {
    all: HashMap<Destination, Trouble>,
    /// The destination of the last success, and when that call began.
    last_success: Option<(Destination, Instant)>,
    failing: usize,
}

impl Trouble {
    /// Whether a sender's batch may make a call now.
    pub fn take_probe(&mut self, now: Instant) -> bool {
        let is_due = self.next_probe <= now;
        if is_due {
            self.next_probe = now + PROBE_INTERVAL;
        }
        is_due
    }

    fn has_lasted(&self, now: Instant) -> bool {
        now >= self.since + ISOLATE_AFTER
    }
}

impl Troubles {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn any_failing(&self) -> bool {
        self.failing > 0
    }

    pub fn get(&mut self, destination: &Destination) -> Option<&mut Trouble> {
        if self.all.is_empty() { None } else { self.all.get_mut(destination) }
    }

    pub fn on_refusal(
        &mut self,
        destination: &Destination,
        refusal: &Refusal,
        began: Instant,
        now: Instant,
    ) -> &Trouble {
        if self.all.len() >= MAX_TROUBLES && !self.all.contains_key(destination) {
            (self.all, self.failing) = Default::default();
        }
        let failure = Arc::new(Failure::unavailable(destination.clone(), refusal));
        let trouble = self.all.entry(destination.clone()).or_insert_with(|| Trouble {
            since: began,
            last_refused: now,
            scope: refusal.scope,
            failure: Arc::clone(&failure),
            is_failing: false,
            is_isolated: false,
            next_probe: now,
        });
        (trouble.last_refused, trouble.scope, trouble.failure) = (now, refusal.scope, failure);
        trouble
    }

    /// Returns whether that is news.
    pub fn set_failing(&mut self, destination: &Destination) -> bool {
        let Some(trouble) = self.get(destination).filter(|trouble| !trouble.is_failing) else {
            return false;
        };
        trouble.is_failing = true;
        tracing::error!(
            "{destination} is failing, and will be tried again until it recovers: {}",
            trouble.failure.reason
        );
        self.failing += 1;
        true
    }

    /// The service has answered for the destination. Returns whether it was failing.
    pub fn end(&mut self, destination: &Destination) -> bool {
        let was_failing = !self.all.is_empty()
            && self.all.remove(destination).is_some_and(|trouble| trouble.is_failing);
        self.failing -= usize::from(was_failing);
        was_failing
    }

    /// Returns the destinations whose retries need wait no longer.
    pub fn on_success(
        &mut self,
        destination: &Destination,
        began: Instant,
        now: Instant,
    ) -> Vec<Destination> {
        let mut woken = Vec::new();
        let ends_outage = !self.all.is_empty() && self.last_working().is_none();
        if self.end(destination) {
            tracing::info!("{destination} has recovered");
            woken.push(destination.clone());
        }
        // The others may only be waiting to retry, so each gets a new chance before it is isolated.
        for (other, trouble) in self.all.iter_mut().take_while(|_| ends_outage) {
            if !trouble.is_isolated && trouble.has_lasted(now) {
                trouble.since = now;
                woken.push(other.clone());
            }
        }
        self.last_success = Some((destination.clone(), began));
        woken
    }

    /// For a sink whose records choose their destinations. Returns those that are newly isolated.
    pub fn review(&mut self, is_full: bool, now: Instant) -> Vec<Destination> {
        self.all.retain(|_, trouble| now < trouble.last_refused + FORGET_AFTER);
        self.failing = self.all.values().filter(|trouble| trouble.is_failing).count();
        let working = self.last_working();
        let unexplained = self.all.values().filter(|it| it.scope != Scope::Destination).count();
        let mut isolated = Vec::new();
        for (destination, trouble) in &mut self.all {
            let is_alone = match trouble.scope {
                Scope::Destination => true,
                Scope::Service => false,
                // A sink that is full of one destination's records can learn nothing of the others.
                Scope::Unknown if unexplained == 1 => {
                    working.is_some() || is_full || trouble.is_isolated
                }
                Scope::Unknown => working.is_some_and(|began| began >= trouble.since),
            };
            let is_isolated = is_alone && trouble.has_lasted(now);
            if is_isolated && !trouble.is_isolated {
                isolated.push(destination.clone());
            }
            trouble.is_isolated = is_isolated;
        }
        for destination in &isolated {
            self.set_failing(destination);
        }
        isolated
    }

    /// When the last successful call began, unless its destination has refused one since.
    fn last_working(&self) -> Option<Instant> {
        let (destination, began) = self.last_success.as_ref()?;
        (!self.all.contains_key(destination)).then_some(*began)
    }
}
