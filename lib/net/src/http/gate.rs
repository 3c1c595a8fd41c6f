//! Lets requests in, as far as a listener's limits allow.

use std::sync::Arc;

use tokio::sync::{Semaphore, SemaphorePermit};
use vector_gcp_component::Shutdown;

use super::{Refusal, Request, limits};
use crate::{Budget, Overloaded, Share};

/// Bounds the requests of one listener, and the memory that their bodies take.
pub struct Gate {
    budget: Arc<Budget>,
    requests: Semaphore,
    pub(super) shutdown: Shutdown,
    pub(super) max_decompressed_bytes: usize,
}

/// A request that has been let in: read it and expand it.
pub struct Admitted<'a> {
    pub(super) gate: &'a Gate,
    pub(super) share: Share,
    slot: Slot<'a>,
}

/// A request's place among those under way.
pub struct Slot<'a> {
    _permit: SemaphorePermit<'a>,
}

impl Gate {
    /// A gate whose bodies may expand to so many bytes.
    pub fn new(max_decompressed_bytes: usize, shutdown: Shutdown) -> Self {
        let requests = Semaphore::new(limits::REQUESTS);
        Self { budget: Budget::new(limits::WAITERS), requests, shutdown, max_decompressed_bytes }
    }

    /// Waits until there is memory for the request's head.
    pub async fn admit(&self, request: &mut Request) -> Result<Admitted<'_>, Refusal> {
        let _permit = self.requests.try_acquire().map_err(|_| Refusal::Overloaded)?;
        let mut share = self.budget.share();
        share.grow(head_bytes(request)).await?;
        Ok(Admitted { gate: self, share, slot: Slot { _permit } })
    }
}

impl<'a> Admitted<'a> {
    /// Gives the body's memory back to the budget. The request stays under way.
    pub fn release_memory(self) -> Slot<'a> {
        self.slot
    }
}

impl From<Overloaded> for Refusal {
    fn from(_: Overloaded) -> Self {
        Self::Overloaded
    }
}

fn head_bytes(request: &Request) -> usize {
    let target = request.uri().path_and_query().map_or(0, |target| target.as_str().len());
    let headers = request.headers().iter().map(|(name, value)| name.as_str().len() + value.len());
    target + headers.sum::<usize>()
}
