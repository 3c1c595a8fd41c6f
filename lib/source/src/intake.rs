//! The way from a source that answers requests into the pipeline.

use std::sync::Arc;

use futures::FutureExt;
use metrics::Counter;
use tokio::sync::Semaphore;
use vector_gcp_component::{Context, Globals, Meter, Output, Task, WeakOutput};
use vector_gcp_event::{Ack, Batch, Event, Position, Sender};
use vector_gcp_net::http::{Admitted, Failures, Gate, Handler, Listener, Refusal, Request, limits};

use crate::pieces::moved;

/// The most requests that are decoded at once, however many cores there are.
const MAX_DECODING: usize = 8;
/// A body of up to so many pieces' worth is decoded once, and kept until all of it is known to be
/// sound. A larger one is decoded twice instead: first to check it, then to send it.
const KEPT_PIECES: usize = 8;

/// Takes requests in, sends their events on and waits for their verdicts.
pub struct Intake {
    /// The source's.
    pub meter: Meter,
    gate: Gate,
    /// Gone once the program is stopping and the last request has sent its events.
    output: WeakOutput,
    /// Events are larger than their bytes, so only a request with a permit may have any.
    decoding: Semaphore,
    received_bytes: Counter,
}

/// A request that has been let in: read its body, and then deliver it.
pub struct Incoming<'a> {
    /// Reads and expands the body.
    pub body: Admitted<'a>,
    intake: &'a Intake,
    output: Output,
}

impl Intake {
    /// The task of a source that serves the handler which `handler` makes.
    pub fn run<H: Handler>(
        listener: Listener,
        (context, output): (Context, Output),
        globals: &Globals,
        protocol: &str,
        handler: impl FnOnce(Self) -> H,
    ) -> Task {
        let Context { meter, shutdown, descriptors, .. } = context;
        if let (connections @ ..limits::CONNECTIONS, _) = limits::connections_within(descriptors) {
            tracing::warn!(
                "the limit on open files leaves room for only {connections} connections here: \
                 raise it with `ulimit -n` or `LimitNOFILE`"
            );
        }
        let workers = tokio::runtime::Handle::current().metrics().num_workers();
        let handler = handler(Self {
            gate: Gate::new(globals.invocation.max_decompressed_bytes, shutdown.clone()),
            output: output.downgrade(),
            decoding: Semaphore::new(workers.min(MAX_DECODING)),
            received_bytes: meter.received_bytes(protocol),
            meter,
        });
        async move {
            // After a reload it answers until its last request, so that none is refused.
            let end_intake = shutdown.program_stopping().then(|()| {
                drop(output);
                std::future::pending()
            });
            tokio::select! {
                biased;
                () = end_intake => {}
                () = listener.serve(handler, shutdown.begun()) => {}
            }
            Ok(())
        }
        .boxed()
    }

    /// Lets a request in, if there is room.
    pub async fn admit(&self, request: &mut Request) -> Result<Incoming<'_>, Refusal> {
        let output = self.output.upgrade().ok_or(Refusal::Interrupted)?;
        Ok(Incoming { body: self.gate.admit(request).await?, intake: self, output })
    }

    /// Counts a refusal, unless a sink has counted it.
    pub fn count(&self, refusal: &Refusal) {
        match refusal {
            Refusal::Failed { .. } | Refusal::Interrupted => {}
            Refusal::Malformed { .. } => self.meter.error("processing", "parser_failed"),
            _ => self.meter.error("receiving", "request_failed"),
        }
    }
}

impl Incoming<'_> {
    /// Sends nothing unless every piece decodes, and returns when every event is settled. The
    /// pieces were cut from `bytes` bytes. An event's position has its line number, or 0.
    pub async fn deliver<P>(
        self,
        sender: Sender,
        bytes: usize,
        pieces: Vec<P>,
        decode: impl Fn(&P) -> Result<Vec<Event>, Refusal>,
    ) -> Result<(), Refusal> {
        let Self { body, intake, output } = self;
        intake.received_bytes.increment(bytes as u64);
        let is_kept = pieces.len() <= KEPT_PIECES && bytes <= KEPT_PIECES * limits::PIECE_BYTES;
        if !is_kept && pieces.len() > 1 {
            let mut events = 0;
            for piece in &pieces {
                let _permit = intake.decoding.acquire().await;
                events += decode(piece)?.len();
                if events > limits::EVENTS {
                    return Err(Refusal::TOO_MANY_EVENTS);
                }
                tokio::task::yield_now().await;
            }
        }
        let ((ack, verdict), mut index) = (Ack::new(sender), 0);
        for group in pieces.chunks(if is_kept { KEPT_PIECES } else { 1 }) {
            let _permit = intake.decoding.acquire().await;
            for events in group.iter().map(&decode).collect::<Result<Vec<_>, _>>()? {
                let events = moved(events, Position::nth(index));
                index += events.len() as u32;
                output.send(Batch { events, ack: ack.clone() }).await;
            }
        }
        ack.settle();
        // From here on the sinks' own caps bound the memory, and they may be waiting for the end.
        drop((pieces, decode, output));
        let _slot = body.release_memory();
        match verdict.await {
            verdict if verdict.interrupted => Err(Refusal::Interrupted),
            verdict if verdict.is_delivered() => Ok(()),
            verdict => Err(Refusal::Failed { failures: Arc::new(Failures::of(&verdict)) }),
        }
    }
}
