//! One connection, as its calls see it.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use tokio::sync::Notify;

use crate::state::Shared;

/// What the calls of one connection share.
pub(crate) struct Connection {
    pub id: u64,
    pub shared: Arc<Shared>,
    pub closing: Notify,
    reset: AtomicBool,
}

impl Connection {
    pub fn new(id: u64, shared: Arc<Shared>) -> Self {
        Self { id, shared, closing: Notify::new(), reset: AtomicBool::new(false) }
    }

    pub fn go_away(&self) {
        self.closing.notify_one();
    }

    pub fn reset(&self) {
        self.reset.store(true, Ordering::Release);
        self.closing.notify_one();
    }

    pub fn is_reset(&self) -> bool {
        self.reset.load(Ordering::Acquire)
    }
}
