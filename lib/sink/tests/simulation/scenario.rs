//! What is sent, through what kind of sink, into what weather.

use std::{ops::Range, time::Duration};

use fastrand::Rng;
use vector_gcp_sink::{
    Batching, Budget, Caps, Concurrency, Destination, FailurePolicy, Format, RateLimit,
    RecordError, RefusalKind, Routing, Serialized, Serializer, Settings, Telemetry,
};

pub const FALLBACK: &str = "fallback";
pub const MAX_REQUEST_BYTES: usize = 2000;

#[derive(Clone, Debug)]
pub struct Record {
    /// Its index in [`Scenario::records`].
    pub id: usize,
    pub sender: usize,
    /// `None` if it cannot be resolved.
    pub topic: Option<String>,
    pub key: String,
    pub flaw: Option<Flaw>,
    pub bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    Skipped,
    Unencodable,
    Oversized,
    /// Only the service can tell.
    Poison,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    Fail,
    Handle,
    /// The handler fails on the record with this id.
    HandleUntil(usize),
}

#[derive(Clone, Debug)]
pub struct Scenario {
    pub seed: u64,
    pub records: Vec<Record>,
    pub senders: usize,
    /// Each sender is one sequence, so a key that fails never resumes for it.
    pub halting: bool,
    pub per_record: bool,
    pub policy: Policy,
    pub settings: Settings,
    pub latency_millis: Range<u64>,
    /// The share of calls that fail; a third of those have stored their records.
    pub failure_rate: f64,
    /// When each topic is missing, in milliseconds, and whether the service says it will stay so.
    pub absences: Vec<(String, Range<u64>, bool)>,
    /// A topic whose calls take a minute.
    pub slow_topic: Option<String>,
    /// A topic whose calls all time out, until this time.
    pub silent_topic: Option<(String, Duration)>,
    /// Bytes a second that all calls share, until this time.
    pub uplink: Option<(usize, Duration)>,
    /// What the first calls are answered, and the wait that each answer asks for.
    pub script: Vec<(RefusalKind, Option<Duration>)>,
    pub abort_after: Option<Duration>,
}

impl Scenario {
    /// Nothing goes wrong. `place` gives each record's topic and key.
    pub fn calm(records: usize, place: impl Fn(usize) -> (String, String)) -> Self {
        let record = |id| {
            let (topic, key) = place(id);
            Record { id, sender: 0, topic: Some(topic), key, flaw: None, bytes: 20 }
        };
        let unbounded = Budget::from_millis(100, 30_000, 0);
        Self {
            seed: 0,
            records: (0..records).map(record).collect(),
            senders: 1,
            halting: false,
            per_record: true,
            policy: Policy::Fail,
            settings: Settings {
                format: Format {
                    weigh: <[u8]>::len,
                    envelope_bytes: 4,
                    max_request_bytes: MAX_REQUEST_BYTES,
                    describe: |wire| ids(wire)[0].into(),
                },
                batching: Batching {
                    max_records: 50,
                    max_bytes: 1500,
                    max_keyed_bytes: 600,
                    linger: Duration::from_millis(10),
                },
                caps: Caps { records: 10_000, bytes: 1 << 20 },
                concurrency: Concurrency { total: 64, per_destination: 2..=32, rate: None },
                timeout: Duration::from_secs(60),
                transient: unbounded,
                recovery: unbounded,
                fallback: None,
                policy: FailurePolicy::fail(),
                max_consecutive_rejections: 0,
                telemetry: Telemetry::default(),
                seed: Some(0),
            },
            latency_millis: 1..2,
            failure_rate: 0.0,
            absences: Vec::new(),
            slow_topic: None,
            silent_topic: None,
            uplink: None,
            script: Vec::new(),
            abort_after: None,
        }
    }

    pub fn random(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let one_in = |rng: &mut Rng, n| rng.u32(..n) == 0;
        let (per_record, senders, keys) =
            (rng.bool(), rng.usize(1..=3), pick(rng, [0, 1, 5, 40, 1000]));
        let (topics, flaw_rate) =
            (if per_record { rng.usize(1..=4) } else { 1 }, pick(rng, [0.0, 0.01, 0.2]));
        let record = |id| {
            let flaw = (rng.f64() < flaw_rate).then(|| {
                pick(
                    rng,
                    [Flaw::Skipped, Flaw::Unencodable, Flaw::Oversized, Flaw::Poison, Flaw::Poison],
                )
            });
            Record {
                id,
                sender: rng.usize(..senders),
                topic: (!per_record || rng.f64() >= flaw_rate / 4.0)
                    .then(|| format!("t{}", rng.usize(..topics))),
                key: match rng.u8(..8) {
                    _ if keys == 0 => String::new(),
                    0 => String::new(),
                    1..=3 => "hot".into(),
                    _ => format!("k{}", rng.usize(..keys)),
                },
                flaw,
                bytes: if flaw == Some(Flaw::Oversized) {
                    MAX_REQUEST_BYTES
                } else {
                    pick(rng, [20, 20, 20, 60, 900])
                },
            }
        };
        let records: Vec<_> = (0..400).map(record).collect();
        let absence = |_| {
            let start = rng.u64(..500);
            (
                format!("t{}", rng.usize(..topics)),
                start..start + pick(rng, [50, 2000, 100_000]),
                one_in(rng, 3),
            )
        };
        let absences = (0..seed % 3).map(absence).collect();

        let calm = Self::calm(0, |_| unreachable!());
        let settings = Settings {
            batching: Batching {
                max_records: pick(rng, [1, 3, 50]),
                linger: Duration::from_millis(pick(rng, [0, 10, 60_000])),
                ..calm.settings.batching
            },
            caps: Caps {
                records: pick(rng, [1, 7, 100, 10_000]),
                bytes: pick(rng, [500, 5000, 1 << 20]),
            },
            concurrency: Concurrency {
                total: pick(rng, [1, 3, 64]),
                rate: one_in(rng, 8)
                    .then_some(RateLimit { calls: 5, period: Duration::from_millis(100) }),
                ..calm.settings.concurrency
            },
            transient: Budget::from_millis(100, 30_000, pick(rng, [0, 0, 0, 4])),
            recovery: Budget::from_millis(500, 10_000, pick(rng, [0, 3, 10])),
            fallback: (per_record && rng.bool()).then(|| Destination::new(FALLBACK)),
            max_consecutive_rejections: pick(rng, [0, 0, 3]),
            seed: Some(seed),
            ..calm.settings
        };
        let doomed = rng.usize(..records.len());
        Self {
            seed,
            records,
            senders,
            halting: rng.bool(),
            per_record,
            policy: pick(
                rng,
                [
                    Policy::Fail,
                    Policy::Fail,
                    Policy::Handle,
                    Policy::Handle,
                    Policy::HandleUntil(doomed),
                ],
            ),
            settings,
            latency_millis: 0..pick(rng, [1, 20, 500]),
            failure_rate: pick(rng, [0.0, 0.05, 0.2, 0.5]),
            absences,
            slow_topic: one_in(rng, 8).then(|| "t0".into()),
            silent_topic: one_in(rng, 8).then(|| ("t0".into(), Duration::from_secs(200))),
            uplink: one_in(rng, 8).then(|| (pick(rng, [100, 2000]), Duration::MAX)),
            script: Vec::new(),
            abort_after: one_in(rng, 5).then(|| Duration::from_millis(rng.u64(..3000))),
        }
    }

    pub fn routing(&self) -> Routing<Record> {
        if self.per_record {
            Routing::per_record(|record: &Record| {
                record.topic.clone().map(Destination::new).ok_or(RecordError::new("no topic"))
            })
        } else {
            Routing::Fixed(Destination::new("t0"))
        }
    }
}

fn pick<T: Copy, const N: usize>(rng: &mut Rng, choices: [T; N]) -> T {
    choices[rng.usize(..N)]
}

/// Writes a record as its id and its size, padded to that size.
pub struct Padded;

impl Serializer<Record> for Padded {
    type Scratch = ();

    fn serialize(
        &self,
        record: &Record,
        (): &mut (),
        wire: &mut Vec<u8>,
        key: &mut String,
    ) -> Result<Serialized, RecordError> {
        key.push_str(&record.key);
        if record.flaw == Some(Flaw::Skipped) {
            return Ok(Serialized::Skipped);
        }
        let end = wire.len() + record.bytes;
        wire.extend_from_slice(format!("{:9} {:9}", record.id, record.bytes).as_bytes());
        wire.resize(end, b' ');
        match record.flaw {
            Some(Flaw::Unencodable) => {
                Err(RecordError::new("unencodable").with_original(record.id.into()))
            }
            _ => Ok(Serialized::Ready),
        }
    }
}

pub fn ids(mut wire: &[u8]) -> Vec<usize> {
    let number = |text: &[u8]| str::from_utf8(text).unwrap().trim().parse::<usize>().unwrap();
    let mut ids = Vec::new();
    while !wire.is_empty() {
        ids.push(number(&wire[..9]));
        wire = &wire[number(&wire[9..19])..];
    }
    ids
}
