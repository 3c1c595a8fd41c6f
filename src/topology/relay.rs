//! Sends events whose origin cannot be told of a failure, and so stops at the first one.

use std::pin::pin;

use futures::{FutureExt, Stream, StreamExt, future::join, stream::FuturesUnordered};
use snafu::Snafu;
use vector_gcp_core::{Ack, Batch, Event, Sender};

use super::{Input, Output, Shutdown, channel};
use crate::component::{BoxError, Task};

/// Events, and how to name one of them.
pub struct Parcel {
    pub events: Vec<Event>,
    /// The line number of the event at each position; empty if they come from no lines.
    pub lines: Vec<u64>,
}

#[derive(Debug, Snafu)]
enum RelayError {
    #[snafu(display("stopped because {place} was not delivered: {reason}"))]
    Failed { place: String, reason: String },
    #[snafu(display("a sink stopped first, so events from {place} on may be undelivered"))]
    Interrupted { place: String },
}

/// Sends the parcels until they end or one fails, and waits for every verdict. The error names the
/// earliest event that failed.
pub async fn relay(
    parcels: impl Stream<Item = Result<Parcel, BoxError>>,
    output: Output,
    shutdown: &Shutdown,
) -> Result<(), BoxError> {
    let mut parcels = pin!(parcels);
    let mut output = Some(output);
    let mut verdicts = FuturesUnordered::new();
    let mut sent = 0;
    // Ranked by whether they are a mere consequence, then by their place in the stream.
    let mut errors: Vec<((bool, u64), BoxError)> = Vec::new();
    loop {
        tokio::select! {
            biased;
            Some((verdict, before, lines)) = verdicts.next() => errors.extend(explain(verdict, before, lines)),
            parcel = parcels.next(), if output.is_some() => match (parcel, &output) {
                (Some(Ok(Parcel { events, lines })), Some(output)) => {
                    let ((ack, verdict), before) = (Ack::new(Sender::Stops), sent);
                    sent += events.len() as u64;
                    verdicts.push(verdict.map(move |verdict| (verdict, before, lines)));
                    output.send(Batch { events, ack }).await;
                }
                (Some(Err(error)), _) => errors.push(((false, sent), error)),
                _ => output = None,
            },
            else => break,
        }
        if !errors.is_empty() {
            output = None;
            shutdown.begin();
        }
    }
    errors.into_iter().min_by_key(|(rank, _)| *rank).map_or(Ok(()), |(_, error)| Err(error))
}

fn explain(
    verdict: vector_gcp_core::Verdict,
    before: u64,
    lines: Vec<u64>,
) -> Option<((bool, u64), BoxError)> {
    let place = |position: u32| match lines.get(position as usize) {
        Some(line) => format!("line {line}"),
        None => format!("event {}", before + u64::from(position) + 1),
    };
    match verdict.failures.into_iter().min_by_key(|failure| failure.retryable) {
        Some(failure) => {
            let error =
                RelayError::Failed { place: place(failure.position), reason: failure.reason };
            Some(((failure.retryable, before), error.into()))
        }
        None => verdict
            .interrupted
            .then(|| ((true, before), RelayError::Interrupted { place: place(0) }.into())),
    }
}

/// Starts a sink behind a stage that acknowledges each batch on arrival.
pub(super) fn unacknowledged(
    input: Input,
    start: impl FnOnce(Input) -> Result<Task, BoxError>,
    shutdown: Shutdown,
) -> Result<Task, BoxError> {
    let (inlet, inner) = channel::unmetered();
    let mut output = Output::default();
    output.connect(inlet);
    let parcels = futures::stream::unfold(input, async |mut input| {
        let Batch { events, ack } = input.recv().await?;
        ack.settle();
        Some((Ok(Parcel { events, lines: Vec::new() }), input))
    });
    let sink = start(inner)?;
    Ok(async move {
        let (delivered, relayed) = join(sink, relay(parcels, output, &shutdown)).await;
        delivered.and(relayed)
    }
    .boxed())
}
