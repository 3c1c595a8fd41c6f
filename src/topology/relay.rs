//! Sends events whose origin cannot be told of a failure, and so stops at the first one.

use std::{fmt, path::Path, pin::pin, sync::Arc};

use futures::{
    FutureExt, Stream, StreamExt,
    future::{Fuse, FusedFuture, join},
    stream::FuturesUnordered,
};
use snafu::Snafu;
use vector_gcp_event::{Ack, Batch, Event, Position, Sender, Sequence, Verdict};

use super::{Input, Output, Shutdown, channel};
use crate::component::{BoxError, Task};

/// Events, and how to name one of them.
#[derive(Default)]
pub struct Parcel {
    pub events: Vec<Event>,
    /// The line that their positions count from, if they come from lines.
    pub first_line: Option<u64>,
    pub origin: Option<Box<dyn Origin>>,
}

/// The part of a file that a parcel was read from.
pub trait Origin: Send {
    fn path(&self) -> &Path;

    /// Every event is settled.
    fn delivered(&self);

    /// The events before the one at `position`, which begins on `line`, are settled.
    fn failed(&self, position: usize, line: u64);
}

/// A line as messages name it.
pub struct Line<'a> {
    pub number: u64,
    pub file: Option<&'a Path>,
}

impl fmt::Display for Line<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}", self.number)?;
        self.file.map_or(Ok(()), |file| write!(f, " of {}", file.display()))
    }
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
    let mut output = Some(Arc::new(output));
    // Apart from the loop, so that verdicts are heard while a sink is full.
    let mut sending = pin!(Fuse::terminated());
    let mut verdicts = FuturesUnordered::new();
    let (sequence, mut sent) = (Sequence::default(), 0);
    // Ranked by whether they are a mere consequence, then by their place in the stream.
    let mut errors: Vec<((bool, u64), BoxError)> = Vec::new();
    loop {
        tokio::select! {
            biased;
            Some((verdict, before, parcel)) = verdicts.next() => errors.extend(conclude(verdict, before, parcel)),
            () = &mut sending, if !sending.is_terminated() => {}
            parcel = parcels.next(), if output.is_some() && sending.is_terminated() => match (parcel, output.clone()) {
                (Some(Ok(mut parcel)), Some(output)) => {
                    let events = std::mem::take(&mut parcel.events);
                    let ((ack, verdict), before) = (Ack::within(sequence.clone(), Sender::Stops), sent);
                    sent += events.len() as u64;
                    verdicts.push(verdict.map(move |verdict| (verdict, before, parcel)));
                    sending.set(async move { output.send(Batch { events, ack }).await }.fuse());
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

/// Tells the parcel's origin how far it got, and words what went wrong.
fn conclude(
    verdict: Verdict,
    before: u64,
    Parcel { first_line, origin, .. }: Parcel,
) -> Option<((bool, u64), BoxError)> {
    let line = |position: Position| first_line.map(|first| first + u64::from(position.line));
    if let Some(origin) = origin.as_ref().filter(|_| !verdict.interrupted) {
        match verdict.failures.first().map(|failure| failure.position) {
            None => origin.delivered(),
            Some(at) => {
                line(at).into_iter().for_each(|line| origin.failed(at.index as usize, line))
            }
        }
    }
    let place = |position: Position| match line(position) {
        Some(number) => Line { number, file: origin.as_deref().map(Origin::path) }.to_string(),
        None => format!("event {}", before + u64::from(position.index) + 1),
    };
    match verdict.failures.into_iter().min_by_key(|failure| failure.retryable) {
        Some(failure) => {
            let error =
                RelayError::Failed { place: place(failure.position), reason: failure.reason };
            Some(((failure.retryable, before), error.into()))
        }
        None => verdict.interrupted.then(|| {
            ((true, before), RelayError::Interrupted { place: place(Position::default()) }.into())
        }),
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
        let events = events
            .into_iter()
            .zip(0..)
            .map(|(event, index)| event.at(Position::nth(index)))
            .collect();
        Some((Ok(Parcel { events, ..Parcel::default() }), input))
    });
    let sink = start(inner)?;
    Ok(async move {
        let (delivered, relayed) = join(sink, relay(parcels, output, &shutdown)).await;
        delivered.and(relayed)
    }
    .boxed())
}
