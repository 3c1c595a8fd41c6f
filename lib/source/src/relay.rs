//! Sends a stream's chunks down the pipeline, and hears their verdicts. Nobody can be told of an
//! event that fails, so the first one stops the program.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use futures::{FutureExt, Stream, StreamExt, TryStreamExt, stream};
use snafu::Snafu;
use tokio_util::task::TaskTracker;
use vector_gcp_component::{BoxError, Context, Output, Shutdown, Task, Turn, Workers};
use vector_gcp_event::{Ack, Sender, Sequence, Verdict};

use crate::{Chunk, Fate, Line, Origin, chunk::Piece, jobs::Jobs};

/// Files that turn up after this many were not there at the start.
const MAX_RESUMED_FILES: usize = 10_000;

#[derive(Debug, Snafu)]
enum RelayError {
    #[snafu(display("stopped because {place} was not delivered: {reason}"))]
    Failed { place: String, reason: String },
    #[snafu(display("a sink stopped first, so events from {place} on may be undelivered"))]
    Interrupted { place: String },
}

/// The way from a source that reads a stream into the pipeline.
pub struct Relay {
    output: Output,
    turn: Turn,
    workers: Workers,
    sender: Sender,
    verdicts: Arc<Verdicts>,
}

struct Verdicts {
    shutdown: Shutdown,
    sequence: Sequence,
    /// Has a token for each chunk that is without one.
    awaited: TaskTracker,
    /// The one to report: a cause before a mere consequence, and then the earliest.
    error: Mutex<Option<(Rank, BoxError)>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_consequence: bool,
    chunk: usize,
}

impl Relay {
    /// Call it from the source's `start`, so that it sends nothing until the sources that it
    /// replaces have sent all that they read.
    pub fn new(context: &Context, output: Output, sender: Sender) -> Self {
        let verdicts = Arc::new(Verdicts {
            shutdown: context.shutdown.clone(),
            sequence: Sequence::default(),
            awaited: TaskTracker::new(),
            error: Mutex::default(),
        });
        Self {
            output,
            turn: context.turn(),
            workers: context.host.workers.clone(),
            sender,
            verdicts,
        }
    }

    /// Sends the chunks until they end or an event fails, drops the stream, and waits for every
    /// verdict. The error names the earliest event that failed.
    pub fn run(self, chunks: impl Stream<Item = Result<Chunk, BoxError>> + Send + 'static) -> Task {
        let Self { output, mut turn, workers, sender, verdicts } = self;
        let opener = Arc::clone(&verdicts);
        let mut files = HashSet::new();
        let open = move |(number, chunk): (_, Result<Chunk, BoxError>)| {
            chunk.map(|chunk| {
                let file = chunk.origin.as_deref().and_then(Origin::path);
                let file = file.filter(|_| files.len() < MAX_RESUMED_FILES);
                let is_first = file.is_some_and(|file| files.insert(file.to_owned()));
                opener.open(chunk, number, if is_first { Sender::Resumes } else { sender })
            })
        };
        let jobs = Jobs::new(chunks.enumerate().map(open).try_flatten(), output, &workers);
        let task = async move {
            turn.wait().await;
            if let Err(error) = verdicts.submit(jobs).await {
                verdicts.note(Rank { is_consequence: false, chunk: usize::MAX }, error);
            }
            drop(turn);
            verdicts.awaited.close();
            verdicts.awaited.wait().await;
            let error = verdicts.error().take();
            error.map_or(Ok(()), |(_, error)| Err(error))
        };
        task.boxed()
    }
}

impl Verdicts {
    async fn submit(&self, mut jobs: Jobs) -> Result<(), BoxError> {
        while self.error().is_none() {
            let Some(submitted) = jobs.submit_next().await else { break };
            submitted?;
        }
        Ok(())
    }

    /// The chunk's pieces, each with a copy of its acknowledgement.
    fn open(
        self: &Arc<Self>,
        Chunk { pieces, first_line, origin }: Chunk,
        number: usize,
        sender: Sender,
    ) -> impl Stream<Item = Result<(Piece, Ack), BoxError>> + use<> {
        let (verdicts, awaited) = (Arc::clone(self), self.awaited.token());
        let ack = Ack::with(self.sequence.clone(), sender, move |verdict| {
            verdicts.conclude(&verdict, number, first_line, origin);
            drop(awaited);
        });
        let pieces: Vec<_> = pieces.into_iter().map(|piece| Ok((piece, ack.clone()))).collect();
        ack.settle();
        stream::iter(pieces)
    }

    fn conclude(
        &self,
        verdict: &Verdict,
        chunk: usize,
        first_line: Option<u64>,
        origin: Option<Box<dyn Origin>>,
    ) {
        let line = |after: u32| first_line.map(|first| first + u64::from(after));
        let place = |after| match line(after) {
            Some(number) => {
                Line { number, file: origin.as_deref().and_then(Origin::path) }.to_string()
            }
            None => "an event".to_owned(),
        };
        let first = verdict.failures().next();
        if let Some(failure) = verdict.culprit().or(first) {
            let (place, reason) = (place(failure.position.line), failure.reason.clone());
            let rank = Rank { is_consequence: failure.fault.is_retryable(), chunk };
            self.note(rank, RelayError::Failed { place, reason }.into());
        } else if verdict.interrupted && (origin.is_none() || self.shutdown.is_program_stopping()) {
            let error = RelayError::Interrupted { place: place(0) };
            self.note(Rank { is_consequence: true, chunk }, error.into());
        }
        let fate = match first {
            _ if verdict.interrupted => Fate::Interrupted,
            Some(failure) => Fate::FailedAt { line: line(failure.position.line).unwrap_or(0) },
            None => Fate::Settled,
        };
        origin.into_iter().for_each(|origin| origin.conclude(fate));
    }

    fn note(&self, rank: Rank, error: BoxError) {
        let mut noted = self.error();
        if noted.as_ref().is_none_or(|(earlier, _)| rank < *earlier) {
            *noted = Some((rank, error));
        }
        self.shutdown.stop_program();
    }

    fn error(&self) -> MutexGuard<'_, Option<(Rank, BoxError)>> {
        self.error.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
