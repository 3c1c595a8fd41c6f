//! Sends a request's events downstream in pieces, and gathers their verdicts.

use std::{collections::VecDeque, fmt, sync::Arc};

use futures::FutureExt;
use serde::Serialize;
use vector_gcp_event::{Ack, Batch, PendingVerdict, Sender, Sequence, Verdict};

use super::{Refusal, intake::Admitted, limits};
use crate::topology::Parcel;

/// A body of up to so many pieces' worth is decoded once, and held until all of it is known to be
/// sound. A larger one is decoded twice instead: first to check it, then to send it.
const HELD_PIECES: usize = 8;

const LISTED_FAILURES: usize = 100;
/// How many of the listed failures the message itself names.
const NAMED_FAILURES: usize = 5;
const REASON_BYTES: usize = 500;

/// The events of one request that were not delivered.
#[derive(Debug, Default)]
pub struct Failures {
    pub(super) count: usize,
    /// The first of them.
    pub(super) listed: Vec<Failure>,
    is_final: bool,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Failure {
    /// Among the request's events, from 1.
    position: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u64>,
    reason: String,
    /// The event was sound, and only waited behind one that failed.
    retryable: bool,
}

/// A piece that has gone downstream.
struct Sent {
    verdict: PendingVerdict,
    events_before: usize,
    first_line: Option<u64>,
}

#[derive(Default)]
struct Ledger {
    unsettled: VecDeque<Sent>,
    failures: Failures,
    is_interrupted: bool,
}

impl Admitted<'_> {
    /// Sends nothing unless every piece decodes, and returns when every event is settled. The
    /// pieces were cut from `bytes` bytes.
    pub async fn deliver<P>(
        self,
        bytes: usize,
        pieces: Vec<P>,
        decode: impl Fn(&P) -> Result<Parcel, Refusal>,
    ) -> Result<(), Refusal> {
        let Self { intake, output, share, place: _place } = self;
        intake.received_bytes.increment(bytes as u64);
        let is_held = pieces.len() <= HELD_PIECES && bytes <= HELD_PIECES * limits::PIECE_BYTES;
        if !is_held && pieces.len() > 1 {
            let mut events = 0;
            for piece in &pieces {
                let _turn = intake.turns.acquire().await;
                events += decode(piece)?.events.len();
                if events > limits::EVENTS {
                    return Err(Refusal::TOO_MANY_EVENTS);
                }
                tokio::task::yield_now().await;
            }
        }

        let (mut ledger, mut events_before, sequence) = (Ledger::default(), 0, Sequence::default());
        for group in pieces.chunks(if is_held { HELD_PIECES } else { 1 }) {
            let _turn = intake.turns.acquire().await;
            let parcels: Vec<_> = group.iter().map(&decode).collect::<Result<_, _>>()?;
            for Parcel { events, first_line, .. } in parcels {
                let (ack, verdict) = Ack::within(sequence.clone(), Sender::Told);
                ledger.unsettled.push_back(Sent { verdict, events_before, first_line });
                events_before += events.len();
                output.send(Batch { events, ack }).await;
            }
            // A verdict may hold a reason for every event, so those that have come are cut down.
            while let Some(Some(())) = ledger.settle_next().now_or_never() {}
        }
        // From here on the sinks' own caps bound the memory, and they may be waiting for the end.
        drop((pieces, decode, share, output));
        while ledger.settle_next().await.is_some() {}
        match ledger {
            Ledger { is_interrupted: true, .. } => Err(Refusal::Interrupted),
            Ledger { failures: Failures { count: 0, .. }, .. } => Ok(()),
            Ledger { failures, .. } => Err(Refusal::Failed { failures: Arc::new(failures) }),
        }
    }
}

impl Ledger {
    /// Waits for the earliest verdict that is outstanding, if any is. Cancel-safe.
    async fn settle_next(&mut self) -> Option<()> {
        let Verdict { mut failures, interrupted } =
            (&mut self.unsettled.front_mut()?.verdict).await;
        let Sent { events_before, first_line, .. } = self.unsettled.pop_front()?;
        self.is_interrupted |= interrupted;
        // Several sinks may fail the same event.
        failures.sort_by_key(|failure| (failure.position, failure.retryable));
        failures.dedup_by_key(|failure| failure.position);
        for failure in failures {
            let (index, reason) = (failure.position.index as usize, failure.reason);
            self.failures.add(Failure {
                position: events_before + index + 1,
                line: first_line.map(|first| first + u64::from(failure.position.line)),
                reason: reason[..reason.floor_char_boundary(REASON_BYTES)].to_owned(),
                retryable: failure.retryable,
            });
        }
        Some(())
    }
}

impl Failures {
    /// Whether the same request would fail again.
    pub fn is_final(&self) -> bool {
        self.is_final
    }

    /// A copy with only the failures that its message names.
    pub fn abridged(&self) -> Self {
        Self { listed: self.named().cloned().collect(), ..*self }
    }

    /// The first culprits, or the first of those that waited behind another request's.
    fn named(&self) -> impl Iterator<Item = &Failure> {
        self.listed.iter().filter(|failure| failure.retryable != self.is_final).take(NAMED_FAILURES)
    }

    fn add(&mut self, failure: Failure) {
        self.count += 1;
        let is_first_culprit = !failure.retryable && !self.is_final;
        self.is_final |= is_first_culprit;
        if self.listed.len() < LISTED_FAILURES || is_first_culprit {
            self.listed.push(failure);
        }
    }
}

impl fmt::Display for Failures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of the request's events failed, and the others were delivered", self.count)?;
        for Failure { position, line, reason, .. } in self.named() {
            let line = line.map(|line| format!(" (line {line})")).unwrap_or_default();
            write!(f, "; event {position}{line}: {reason}")?;
        }
        Ok(())
    }
}
