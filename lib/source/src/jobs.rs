//! Starts a stream's jobs ahead of their turn, so that they run side by side, and keeps their order.
//!
//! One job is all the computing that a piece needs: decoding, stateless transforms and encoding.

use std::{collections::VecDeque, sync::Arc};

use futures::{Stream, StreamExt, TryStreamExt, future::BoxFuture, stream::BoxStream};
use tokio::sync::Semaphore;
use vector_gcp_component::{BoxError, Output, Runner, Workers};
use vector_gcp_event::{Ack, Batch};

use crate::chunk::Piece;

/// The input that jobs may hold between them. A larger piece is alone.
const BYTES: usize = 8 << 20;

/// Finishes one job and submits its result.
type Submission = BoxFuture<'static, Result<(), BoxError>>;

/// Does nothing until it is polled. An error waits its turn, so what was read before it is sent.
pub(crate) struct Jobs {
    pieces: Option<BoxStream<'static, Result<Submission, BoxError>>>,
    started: VecDeque<Result<Submission, BoxError>>,
    most: usize,
}

impl Jobs {
    pub fn new(
        pieces: impl Stream<Item = Result<(Piece, Ack), BoxError>> + Send + 'static,
        output: Output,
        workers: &Workers,
    ) -> Self {
        let (room, runner) = (Arc::new(Semaphore::new(BYTES)), workers.runner());
        let start =
            move |(piece, ack)| start(piece, ack, output.clone(), room.clone(), runner.clone());
        let pieces = Some(pieces.and_then(start).boxed());
        Self { pieces, started: VecDeque::new(), most: workers.count() }
    }

    /// Submits the earliest job, and starts more while it waits. `None` is the end of the stream.
    pub async fn submit_next(&mut self) -> Option<Result<(), BoxError>> {
        let next = match self.started.pop_front() {
            Some(next) => next,
            None => self.pieces.as_mut()?.next().await?,
        };
        let mut submission = match next {
            Ok(submission) => submission,
            Err(error) => return Some(Err(error)),
        };
        while let Some(pieces) = self.pieces.as_mut().filter(|_| self.started.len() < self.most) {
            tokio::select! {
                biased;
                submitted = &mut submission => return Some(submitted),
                piece = pieces.next() => match piece {
                    Some(Ok(started)) => self.started.push_back(Ok(started)),
                    last => {
                        self.started.extend(last);
                        self.pieces = None;
                    }
                },
            }
        }
        Some(submission.await)
    }
}

async fn start(
    Piece { bytes, decode }: Piece,
    ack: Ack,
    output: Output,
    room: Arc<Semaphore>,
    runner: Runner,
) -> Result<Submission, BoxError> {
    let room = room.acquire_many_owned(bytes.min(BYTES) as u32).await?;
    let job = runner.start(bytes, move || output.prepared(Batch { events: decode(), ack }));
    Ok(Box::pin(async move {
        job.finish().await?.submit().await;
        drop(room);
        Ok(())
    }))
}
