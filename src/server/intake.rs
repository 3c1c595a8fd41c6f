//! A source's way from the network into the pipeline.

use std::sync::{Arc, Weak};

use futures::{FutureExt, future::join};
use metrics::Counter;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{
    Handler, Listener, Refusal, Request,
    budget::{Budget, Share},
    limits,
};
use crate::{
    component::{SourceContext, Task},
    config::Globals,
    telemetry::Meter,
    topology::{Output, Shutdown},
};

/// The most requests that are decoded at once, however many cores there are.
const MAX_TURNS: usize = 8;

pub struct Intake {
    pub meter: Meter,
    /// Gone once the shutdown has begun and the last request has sent its events.
    output: Weak<Output>,
    budget: Budget,
    requests: Semaphore,
    /// Events are larger than their bytes, so only the holder of a turn may have any.
    pub(super) turns: Semaphore,
    pub(super) shutdown: Shutdown,
    pub(super) received_bytes: Counter,
    pub(super) max_decompressed_bytes: usize,
}

/// A request that has been let in: read it, expand it and deliver it.
pub struct Admitted<'a> {
    pub(super) intake: &'a Intake,
    pub(super) output: Arc<Output>,
    pub(super) share: Share<'a>,
    pub(super) place: SemaphorePermit<'a>,
}

impl Intake {
    /// The task of a source that serves the handler which `handler` makes.
    pub fn run<H: Handler>(
        listener: Listener,
        SourceContext { output, shutdown, meter }: SourceContext,
        globals: &Globals,
        protocol: &str,
        handler: impl FnOnce(Self) -> H,
    ) -> Task {
        let output = Arc::new(output);
        let workers = tokio::runtime::Handle::current().metrics().num_workers();
        let handler = handler(Self {
            output: Arc::downgrade(&output),
            budget: Budget::new(),
            requests: Semaphore::new(limits::REQUESTS),
            turns: Semaphore::new(workers.min(MAX_TURNS)),
            shutdown: shutdown.clone(),
            received_bytes: meter.received_bytes(protocol),
            max_decompressed_bytes: globals.invocation.max_decompressed_bytes,
            meter,
        });
        async move {
            let end_intake = shutdown.begun().map(move |()| drop(output));
            join(listener.serve(handler, shutdown.clone()), end_intake).await;
            Ok(())
        }
        .boxed()
    }

    pub async fn admit(&self, request: &mut Request) -> Result<Admitted<'_>, Refusal> {
        let output = self.output.upgrade().ok_or(Refusal::Interrupted)?;
        let place = self.requests.try_acquire().map_err(|_| Refusal::Overloaded)?;
        let mut share = self.budget.share();
        share.grow(head_bytes(request)).await?;
        Ok(Admitted { intake: self, output, share, place })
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

fn head_bytes(request: &Request) -> usize {
    let target = request.uri().path_and_query().map_or(0, |target| target.as_str().len());
    let headers = request.headers().iter().map(|(name, value)| name.as_str().len() + value.len());
    target + headers.sum::<usize>()
}
