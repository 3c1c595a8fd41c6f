//! What is sent, through what kind of sink, and what goes wrong.

use std::{ops::Range, time::Duration};

use fastrand::Rng;
use vector_gcp_sink::{
    Batching, Budget, Caps, Concurrency, FailurePolicy, Format, RefusalKind, Scope, Settings,
    Telemetry,
};

#[derive(Clone, Debug)]
pub struct Event {
    /// Its index in [`Scenario::events`].
    pub id: usize,
    pub topic: String,
    pub key: String,
    /// It lasts until the operator repairs everything, at the end.
    pub flaw: Option<Flaw>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    Unencodable,
    Rejected,
    /// Calls with it are never served.
    Stuck,
}

/// A topic, or with `None` the whole service, refuses for a time.
#[derive(Clone, Debug)]
pub struct Outage {
    pub topic: Option<String>,
    pub seconds: Range<u64>,
    pub refusal: (RefusalKind, Scope),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Kill,
    /// A kill as soon as an entry that is not the last of its group is on the disk.
    KillMidWrite,
    Reload,
}

#[derive(Clone, Debug)]
pub struct Scenario {
    pub seed: u64,
    pub events: Vec<Event>,
    pub is_templated: bool,
    pub drops: bool,
    pub settings: Settings,
    pub max_size: u64,
    pub outages: Vec<Outage>,
    /// The share of calls that fail, and whether some of those have stored their events.
    pub failure_rate: f64,
    pub loses_replies: bool,
    pub max_latency_millis: u64,
    /// The most that the source waits between two batches.
    pub max_pause_millis: u64,
    /// How long each run of the program but the last takes, and how it ends.
    pub lives: Vec<(Duration, Ending)>,
    pub has_operator: bool,
    /// How long the last run goes on before everything is repaired.
    pub until_repair: Duration,
}

pub const DENIED: (RefusalKind, Scope) = (RefusalKind::Denied, Scope::Destination);
pub const UNAVAILABLE: (RefusalKind, Scope) = (RefusalKind::Transient, Scope::Unknown);

impl Scenario {
    /// Nothing goes wrong. `place` gives each event's topic and key.
    pub fn calm(events: usize, place: impl Fn(usize) -> (String, String)) -> Self {
        let event = |id| {
            let (topic, key) = place(id);
            Event { id, topic, key, flaw: None }
        };
        Self {
            seed: 0,
            events: (0..events).map(event).collect(),
            is_templated: true,
            drops: false,
            settings: Settings {
                format: Format {
                    weigh: <[u8]>::len,
                    envelope_bytes: 0,
                    max_request_bytes: 10_000,
                    describe: |wire| crate::world::ids(wire)[0].into(),
                },
                batching: Batching {
                    max_records: 20,
                    max_bytes: 10_000,
                    max_keyed_bytes: 10_000,
                    linger: Duration::from_millis(10),
                },
                caps: Caps { records: 100, bytes: 1 << 20 },
                concurrency: Concurrency { total: 64, per_destination: 2..=32, rate: None },
                timeout: Duration::from_secs(60),
                transient: Budget::from_millis(100, 30_000, 0),
                recovery: Budget::from_millis(500, 10_000, 10),
                fallback: None,
                policy: FailurePolicy::fail(),
                max_consecutive_rejections: 100,
                telemetry: Telemetry::default(),
                seed: Some(0),
            },
            max_size: 1 << 30,
            outages: Vec::new(),
            failure_rate: 0.0,
            loses_replies: false,
            max_latency_millis: 2,
            max_pause_millis: 0,
            lives: Vec::new(),
            has_operator: false,
            until_repair: Duration::from_secs(300),
        }
    }

    pub fn random(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let is_templated = rng.u8(..4) > 0;
        let topics = if is_templated { rng.usize(1..=3) } else { 1 };
        let (keys, flaw_rate) = (pick(rng, [0, 1, 4, 60]), pick(rng, [0.0, 0.01, 0.1, 0.6]));
        let event = |id| Event {
            id,
            topic: format!("t{}", rng.usize(..topics)),
            key: if keys == 0 || rng.u8(..8) == 0 {
                String::new()
            } else {
                rng.usize(..keys).to_string()
            },
            flaw: (rng.f64() < flaw_rate).then(|| pick(rng, [Flaw::Unencodable, Flaw::Rejected])),
        };
        let events = (0..300).map(event).collect();
        let missing =
            [RefusalKind::Missing, RefusalKind::Gone].map(|kind| (kind, Scope::Destination));
        let outage = |_| {
            let start = rng.u64(..15);
            Outage {
                topic: (rng.u8(..5) > 0).then(|| format!("t{}", rng.usize(..topics))),
                seconds: start..start + pick(rng, [2, 8, 20, 100]),
                refusal: pick(rng, [DENIED, DENIED, UNAVAILABLE, missing[0], missing[1]]),
            }
        };
        let outages = (0..seed % 4).map(outage).collect();
        let endings = pick(
            rng,
            [
                [Ending::Kill, Ending::KillMidWrite],
                [Ending::Reload; 2],
                [Ending::KillMidWrite, Ending::Reload],
            ],
        );
        let life = |_| {
            let longest = pick(rng, [100, 2000, 15_000]);
            (Duration::from_millis(rng.u64(..longest)), pick(rng, endings))
        };
        let lives = (0..seed % 7 * 2).map(life).collect();

        let mut calm = Self::calm(0, |_| unreachable!());
        calm.settings.batching.max_records = pick(rng, [1, 4, 50]);
        calm.settings.caps.records = pick(rng, [3, 40, 1000]);
        calm.settings.concurrency.total = pick(rng, [1, 3, 64]);
        calm.settings.recovery = Budget::from_millis(500, 4000, pick(rng, [3, 6]));
        calm.settings.max_consecutive_rejections = pick(rng, [2, 100]);
        calm.settings.seed = Some(seed);
        Self {
            seed,
            events,
            is_templated,
            drops: rng.u8(..4) == 0,
            max_size: pick(rng, [1500, 8000, 1 << 30]),
            outages,
            failure_rate: pick(rng, [0.0, 0.05, 0.4]),
            loses_replies: rng.bool(),
            max_latency_millis: pick(rng, [2, 50, 400]),
            max_pause_millis: pick(rng, [0, 300, 3000]),
            lives,
            has_operator: rng.bool(),
            until_repair: Duration::from_secs(rng.u64(..60)),
            ..calm
        }
    }
}

fn pick<T: Copy, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    choices[rng.usize(..N)]
}
