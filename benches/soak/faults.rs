//! What the emulator does wrong: spells of trouble, with calm between them.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use fastrand::Rng;
use vector_gcp_emulator::{Call, Code, Fault};

use crate::{
    event::{Event, Flaw, TENANTS},
    world::World,
};

/// About how many spells a soak has, the calm ones included.
const SPELLS: u32 = 30;
/// One call in this many goes wrong in a flaky spell.
const FLAKY_ODDS: u32 = 300;

#[derive(Clone, Copy)]
enum Spell {
    Calm,
    Outage,
    Denied(&'static str),
    Flaky,
}

pub struct Faults {
    /// Each with its end. After the last it stays calm.
    spells: Vec<(Spell, Instant)>,
    state: Mutex<State>,
}

struct State {
    rng: Rng,
    is_schema_repaired: bool,
    must_lose_one: bool,
    /// Calls, by what was done to them.
    counts: BTreeMap<&'static str, u64>,
}

impl Faults {
    pub fn new(world: &World, must_lose_one: bool) -> Self {
        let mut rng = world.rng("faults");
        let (mut spells, mut time) = (Vec::new(), Duration::ZERO);
        while time < world.duration {
            let tenant = TENANTS[rng.usize(..TENANTS.len())];
            let mut troubles = [Spell::Outage, Spell::Denied(tenant), Spell::Flaky];
            rng.shuffle(&mut troubles);
            for spell in troubles.into_iter().flat_map(|trouble| [Spell::Calm, trouble]) {
                time += world.interval(SPELLS, &mut rng);
                spells.push((spell, world.start + time.min(world.duration)));
            }
        }
        let state = State { rng, is_schema_repaired: false, must_lose_one, counts: [].into() };
        Self { spells, state: Mutex::new(state) }
    }

    pub fn repair_schema(&self) {
        self.state().is_schema_repaired = true;
    }

    pub fn choose(&self, call: &Call) -> Option<Fault> {
        let spell = self.spells.iter().find(|(_, end)| call.received.into_std() < *end);
        let mut state = self.state();
        let (name, fault) = match spell.map_or(Spell::Calm, |(spell, _)| *spell) {
            Spell::Outage => ("in an outage", Code::Unavailable.into()),
            Spell::Denied(tenant) if call.resource.ends_with(tenant) => {
                ("denied", Code::PermissionDenied.into())
            }
            _ if !state.is_schema_repaired && breaks_schema(call) => {
                ("rejected", Code::InvalidArgument.into())
            }
            Spell::Flaky if state.rng.u32(..FLAKY_ODDS) == 0 => flake(&mut state.rng),
            _ if call.message_count > 0 && std::mem::take(&mut state.must_lose_one) => {
                ("lost on purpose", Fault::MessageIds(call.message_count as u64))
            }
            _ => return None,
        };
        *state.counts.entry(name).or_default() += 1;
        Some(fault)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn breaks_schema(call: &Call) -> bool {
    let messages = call.messages.iter().map(|message| &message.data);
    messages.chain(call.task.as_ref().map(|task| &task.body)).any(|data| {
        serde_json::from_slice(data).is_ok_and(|event: Event| event.flaw == Some(Flaw::Rejected))
    })
}

fn flake(rng: &mut Rng) -> (&'static str, Fault) {
    match rng.u8(..8) {
        0 => ("hung", Fault::Hang),
        1 => ("reset", Fault::Reset),
        2 => ("GOAWAY", Fault::GoAway),
        3 => ("REFUSED_STREAM", Fault::RefuseStream),
        4 => ("bad gateway", Fault::BadGateway),
        5 => ("over quota", Code::ResourceExhausted.into()),
        6 => ("slow", Fault::Delay(Duration::from_millis(rng.u64(100..2000)))),
        _ => ("reply lost", Fault::store_then_refuse(Code::Unavailable, "The reply was lost.")),
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = &self.state().counts;
        let counts = Vec::from_iter(counts.iter().map(|(name, calls)| format!("{calls} {name}")));
        out.write_str(&counts.join(", "))
    }
}
