//! Runs a stream's pieces on every worker, and gives the results back in order.
//!
//! One job is all the computing that a piece needs: decoding, stateless transforms and encoding.

use std::sync::Arc;

use futures::{Stream, StreamExt, TryFutureExt, TryStreamExt, future::ready, stream::BoxStream};
use tokio::{
    runtime::Handle,
    sync::{OwnedSemaphorePermit, Semaphore},
};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;
use vector_gcp_component::{BoxError, Output, Prepared};
use vector_gcp_event::{Ack, Batch};

use crate::chunk::Piece;

/// The input that jobs may hold between them. A larger piece is alone.
const BYTES: usize = 8 << 20;

pub(crate) type Jobs = BoxStream<'static, Result<Done, BoxError>>;

/// A job that only has to be submitted.
pub(crate) struct Done {
    prepared: Prepared,
    _room: OwnedSemaphorePermit,
}

impl Done {
    pub async fn submit(self) {
        self.prepared.submit().await;
    }
}

/// An error waits its turn, so that what was read before it is sent.
pub(crate) fn jobs(
    pieces: impl Stream<Item = Result<(Piece, Ack), BoxError>> + Send + 'static,
    output: Output,
) -> Jobs {
    let room = Arc::new(Semaphore::new(BYTES));
    let started =
        pieces.and_then(move |(piece, ack)| start(piece, ack, output.clone(), room.clone()));
    let done = started.map(|job| ready(job).and_then(TryFutureExt::err_into));
    done.buffered(Handle::current().metrics().num_workers() + 1).boxed()
}

async fn start(
    Piece { bytes, decode }: Piece,
    ack: Ack,
    output: Output,
    room: Arc<Semaphore>,
) -> Result<AbortOnDropHandle<Done>, BoxError> {
    let _room = room.acquire_many_owned(bytes.min(BYTES) as u32).await?;
    let job = async move {
        let mut prepared = Prepared::default();
        output.prepare(Batch { events: decode(), ack }, &mut prepared);
        Done { prepared, _room }
    };
    Ok(AbortOnDropHandle::new(tokio::spawn(job.in_current_span())))
}
