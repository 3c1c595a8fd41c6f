//! What the connections of one port share. A reload changes who answers, and keeps the connections.

use std::sync::{Arc, PoisonError, RwLock};

use tokio::sync::Semaphore;
use tokio_util::sync::{CancellationToken, DropGuard};
use tracing::Span;

use super::{Handler, limits};
use crate::Handshaker;

/// One component's way of answering. Each request holds it.
pub(super) struct Site {
    pub handler: Box<dyn Handler>,
    pub tls: Handshaker,
    pub span: Span,
    /// Greater for a component that started later.
    pub generation: u64,
    /// Tells the component that its last request is over.
    pub _in_use: DropGuard,
}

pub(super) struct Server {
    site: RwLock<Arc<Site>>,
    /// How many connections may be served, and a permit for each.
    pub connection_limit: usize,
    pub served: Arc<Semaphore>,
    /// How many may be open, if only to be refused.
    pub open_limit: usize,
    /// Cancelled when no component is left to serve.
    pub closing: CancellationToken,
}

impl Server {
    /// A server whose connections fit in so many descriptors.
    pub fn new(site: Arc<Site>, descriptors: usize, closing: CancellationToken) -> Self {
        let (connection_limit, refused) = limits::connections_within(descriptors);
        Self {
            site: RwLock::new(site),
            connection_limit,
            served: Arc::new(Semaphore::new(connection_limit)),
            open_limit: connection_limit + refused,
            closing,
        }
    }

    pub fn site(&self) -> Arc<Site> {
        Arc::clone(&self.site.read().unwrap_or_else(PoisonError::into_inner))
    }

    /// Lets `site` answer from now on, unless a later one does already.
    pub fn install(&self, site: Arc<Site>) {
        let mut present = self.site.write().unwrap_or_else(PoisonError::into_inner);
        if site.generation > present.generation {
            *present = site;
        }
    }
}
