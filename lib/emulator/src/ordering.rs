//! Watches for publishing that puts the order of a key at risk.

use std::collections::HashMap;

use crate::Call;

/// Enough to diagnose a broken client, without letting it fill the memory.
const MAX_VIOLATIONS: usize = 1000;

/// A breach of the rules for ordering keys.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Violation {
    /// One request held several keys, or keyed and unkeyed messages.
    MixedKeys {
        /// The topic's full name.
        topic: String,
    },
    /// A request arrived while the client still awaited the answer to another for the same key.
    /// Calls overlap only if they take time, so give the emulator some latency to catch this.
    Overlap {
        /// The topic's full name.
        topic: String,
        /// The ordering key.
        key: String,
    },
}

/// A call's hold on its topic and key.
pub(crate) struct Claim {
    lane: (String, String),
    /// The lane's `arrivals`, counting this call.
    arrival: u64,
}

#[derive(Default)]
struct Lane {
    in_flight: usize,
    arrivals: u64,
}

#[derive(Default)]
pub(crate) struct OrderCheck {
    /// Holds only the topics and keys that have a call in flight.
    lanes: HashMap<(String, String), Lane>,
    pub violations: Vec<Violation>,
}

impl OrderCheck {
    pub fn enter(&mut self, call: &Call) -> Option<Claim> {
        if call.mixes_keys() {
            self.report(Violation::MixedKeys { topic: call.resource.clone() });
            return None;
        }
        let key = call.ordering_key()?.to_owned();
        let name = (call.resource.clone(), key);
        let lane = self.lanes.entry(name.clone()).or_default();
        lane.in_flight += 1;
        lane.arrivals += 1;
        Some(Claim { lane: name, arrival: lane.arrivals })
    }

    /// An overlap is judged when the earlier call ends, and only if it was answered: the retry of
    /// an abandoned call may well arrive before the news that it was abandoned.
    pub fn leave(&mut self, claim: Claim, answered: bool) {
        let Some(lane) = self.lanes.get_mut(&claim.lane) else { return };
        let overtaken = lane.arrivals > claim.arrival;
        lane.in_flight -= 1;
        if lane.in_flight == 0 {
            self.lanes.remove(&claim.lane);
        }
        if overtaken && answered {
            let (topic, key) = claim.lane;
            self.report(Violation::Overlap { topic, key });
        }
    }

    fn report(&mut self, violation: Violation) {
        if self.violations.len() < MAX_VIOLATIONS {
            self.violations.push(violation);
        }
    }
}
