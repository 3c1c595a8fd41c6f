//! Drives a stateful transform as its senders, its sinks and the clock would.

use std::{sync::Arc, time::Duration};

use futures::FutureExt;
use serde_json::Value;
use tokio::time::Instant;
use vector_gcp_component::{ComponentType, Kind, Machine, Meter, Options, Role};
use vector_gcp_config::{Diagnostics, Loader};
use vector_gcp_event::{
    Ack, Batch, Event, EventFailure, Fault, PendingVerdict, Position, Sender, Sequence, Verdict,
};

pub struct Fixture {
    machine: Box<dyn Machine>,
    now: Instant,
    stream: Sequence,
    /// What has come out and is not settled yet.
    pub emitted: Vec<Batch>,
}

/// A batch that went in.
pub struct Sent(PendingVerdict);

impl Fixture {
    pub fn new(transform: ComponentType, toml: &str) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, toml).unwrap();
        let loader = Loader { files: vec![(file.path().into(), None)], ..Loader::default() };
        let mut options = Options {
            globals: &Arc::default(),
            node: loader.load().unwrap(),
            sink: Default::default(),
            files: Vec::new(),
            warnings: &mut Diagnostics::default(),
        };
        let Role::Stateful(loaded) = (transform.load)(&mut options).unwrap() else { panic!() };
        let machine = loaded.machine(Meter::new("it", Kind::Transform, transform.name));
        Self { machine, now: Instant::now(), stream: Sequence::default(), emitted: Vec::new() }
    }

    /// Sends the next batch of a stream.
    pub fn send(&mut self, events: impl IntoIterator<Item = Value>) -> Sent {
        self.handle(Ack::within(self.stream.clone(), Sender::Stops), events)
    }

    /// Sends a request whose client waits.
    pub fn request(&mut self, events: impl IntoIterator<Item = Value>) -> Sent {
        self.handle(Ack::new(Sender::Told), events)
    }

    fn handle(
        &mut self,
        (ack, verdict): (Ack, PendingVerdict),
        events: impl IntoIterator<Item = Value>,
    ) -> Sent {
        let log = |(fields, index): (Value, _)| Event::log(fields.into()).at(Position::nth(index));
        let events = events.into_iter().zip(0..).map(log).collect();
        self.machine.handle(Batch { events, ack }, self.now, &mut self.emitted);
        Sent(verdict)
    }

    pub fn wait(&mut self, millis: u64) {
        let until = self.now + Duration::from_millis(millis);
        while let Some(at) = self.machine.wake_at().filter(|at| *at <= until) {
            self.now = self.now.max(at);
            self.machine.handle_timeout(self.now, &mut self.emitted);
        }
        self.now = until;
    }

    pub fn finish(&mut self) {
        self.machine.finish(&mut self.emitted);
    }

    /// Delivers what has come out, and gives that field of each event, or all of it for `""`.
    pub fn deliver(&mut self, field: &str) -> Value {
        self.settle(field, |_| false)
    }

    /// As [`deliver`](Self::deliver), but a sink rejects the events whose field `is_rejected`.
    pub fn settle(&mut self, field: &str, is_rejected: impl Fn(&Value) -> bool) -> Value {
        let mut values = Vec::new();
        for Batch { events, ack } in self.emitted.drain(..) {
            for event in events {
                let mut all = serde_json::to_value(event.value()).unwrap();
                let value = if field.is_empty() { all } else { all[field].take() };
                if is_rejected(&value) {
                    let (position, fault) = (event.position(), Fault::Rejected);
                    ack.fail(EventFailure { position, fault, reason: String::new() });
                }
                values.push(value);
            }
            ack.settle();
        }
        values.into()
    }
}

impl Sent {
    /// It is given once.
    pub fn verdict(&mut self) -> Option<Verdict> {
        (&mut self.0).now_or_never()
    }

    /// The index and the fault of each event that failed.
    pub fn failures(&mut self) -> Vec<(u32, Fault)> {
        let verdict = self.verdict().unwrap();
        assert!(!verdict.interrupted);
        verdict.failures().map(|failure| (failure.position.index, failure.fault)).collect()
    }
}
