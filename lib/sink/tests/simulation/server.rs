//! The simulated service. It only misbehaves and takes notes; `rules` does the judging.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use fastrand::Rng;
use tokio::time::{Instant, sleep};
use vector_gcp_sink::{Health, Refusal, RefusalKind, Request, Service};

use crate::scenario::{Flaw, Scenario, ids};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub topic: String,
    pub ids: Vec<usize>,
    pub bytes: usize,
    pub began: Duration,
    /// The other calls that were in flight when it began, by index.
    pub beside: Vec<usize>,
    /// `None` if the sink stopped before the answer.
    pub answer: Option<Result<(), RefusalKind>>,
}

#[derive(Debug)]
pub struct Notes {
    pub calls: Vec<Call>,
    /// Each record that was stored, its topic and the time, in order and with any repeats.
    pub stored: Vec<(usize, String, Duration)>,
    in_flight: Vec<usize>,
    rng: Rng,
}

#[derive(Clone)]
pub struct Server {
    scenario: Arc<Scenario>,
    epoch: Instant,
    pub notes: Arc<Mutex<Notes>>,
}

impl Server {
    pub fn new(scenario: &Scenario) -> Self {
        let notes = Notes {
            calls: Vec::new(),
            stored: Vec::new(),
            in_flight: Vec::new(),
            rng: Rng::with_seed(!scenario.seed),
        };
        Self {
            scenario: Arc::new(scenario.clone()),
            epoch: Instant::now(),
            notes: Arc::new(Mutex::new(notes)),
        }
    }

    /// Whether the call stores its records, and what it answers.
    fn decide(&self, call: &Call, rng: &mut Rng) -> (bool, Result<(), RefusalKind>) {
        let now = self.epoch.elapsed().as_millis() as u64;
        let absence = self
            .scenario
            .absences
            .iter()
            .find(|(topic, during, _)| *topic == call.topic && during.contains(&now));
        let trouble = (rng.f64() < self.scenario.failure_rate).then(|| match rng.u32(..2000) {
            0 if self.scenario.settings.transient.attempts.is_some() => RefusalKind::Fatal,
            ..200 => RefusalKind::Denied,
            200..600 => RefusalKind::Overloaded,
            _ => RefusalKind::Transient,
        });
        let verdict = match absence {
            Some((_, _, true)) => Err(RefusalKind::Gone),
            Some(_) => Err(RefusalKind::Missing),
            None if call
                .ids
                .iter()
                .any(|id| self.scenario.records[*id].flaw == Some(Flaw::Poison)) =>
            {
                Err(RefusalKind::Rejected)
            }
            None => Ok(()),
        };
        (verdict.is_ok() && (trouble.is_none() || rng.u8(..3) == 0), trouble.map_or(verdict, Err))
    }
}

impl Service for Server {
    async fn call(&self, request: Request<'_>) -> Result<(), Refusal> {
        let topic = request.destination.name().to_owned();
        let is_slow = self.scenario.slow_topic.as_ref() == Some(&topic);
        let (index, latency) = {
            let notes = &mut *self.notes.lock().unwrap();
            let (ids, bytes, beside) =
                (ids(request.records), request.records.len(), notes.in_flight.clone());
            notes.in_flight.push(notes.calls.len());
            notes.calls.push(Call {
                topic,
                ids,
                bytes,
                began: self.epoch.elapsed(),
                beside,
                answer: None,
            });
            (notes.calls.len() - 1, notes.rng.u64(self.scenario.latency_millis.clone()))
        };
        sleep(Duration::from_millis(if is_slow { 60_000 } else { latency })).await;

        let Notes { calls, stored, in_flight, rng } = &mut *self.notes.lock().unwrap();
        let call = &mut calls[index];
        let (stores, answer) = self.decide(call, rng);
        stored.extend(
            call.ids
                .iter()
                .filter(|_| stores)
                .map(|id| (*id, call.topic.clone(), self.epoch.elapsed())),
        );
        in_flight.retain(|other| *other != index);
        call.answer = Some(answer);
        answer.map_err(|kind| Refusal {
            kind,
            status: "SIMULATED",
            message: String::new(),
            remedy: None,
        })
    }

    async fn check(&self) -> Health {
        Health::default()
    }
}
