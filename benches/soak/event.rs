//! Events. Each follows from the seed and its place on its key, so any copy can be checked.

use fastrand::Rng;
use serde::{Deserialize, Serialize};

pub const TENANTS: [&str; 4] = ["north", "east", "south", "west"];
/// One event in this many has a flaw.
const FLAW_ODDS: u32 = 2000;
/// Too long for an attribute, and for a URL.
const LONG_NOTE: usize = 2100;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub key: usize,
    /// Its place on the key, from 0.
    pub number: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flaw: Option<Flaw>,
    note: String,
    text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Flaw {
    /// The service rejects it until its schema is repaired.
    Rejected,
    OverLimit,
    /// It has no tenant. So it has no topic either, and nothing waits behind it.
    Unroutable,
}

impl Event {
    pub fn new(seed: u64, key: usize, number: u64) -> Self {
        let mut rng = Rng::with_seed(Rng::with_seed(seed).u64(..) ^ (key as u64) << 40 ^ number);
        let flaws = [Flaw::Rejected, Flaw::OverLimit, Flaw::Unroutable];
        let flaw = rng.choice(flaws).filter(|_| rng.u32(..FLAW_ODDS) == 0);
        Self {
            key,
            number,
            tenant: (flaw != Some(Flaw::Unroutable)).then(|| TENANTS[key % TENANTS.len()].into()),
            flaw,
            note: "n".repeat(if flaw == Some(Flaw::OverLimit) { LONG_NOTE } else { 1 }),
            text: (0..rng.usize(50..300)).map(|_| rng.alphanumeric()).collect(),
        }
    }
}

/// One line of JSON for each.
pub fn lines(events: &[Event]) -> serde_json::Result<String> {
    events.iter().map(|event| Ok(serde_json::to_string(event)? + "\n")).collect()
}
