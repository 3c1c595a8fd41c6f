//! Lets the sources that have one port read it one after another, in the order of their starts.

use std::{
    convert::Infallible,
    ops::{Deref, DerefMut},
    sync::Arc,
};

use tokio::sync::{Mutex, OwnedMutexGuard};
use vector_gcp_component::{Resources, Turn};

/// The source whose turn it is, with the state that its predecessor left.
pub(super) struct Tenant<T> {
    state: OwnedMutexGuard<T>,
    _turn: Turn,
}

impl<T: Send + 'static> Tenant<T> {
    /// Takes a place in line at once, and waits for it. `port` is the port's `state`.
    pub fn queue(port: &Resources, first: T) -> impl Future<Output = Self> + use<T> {
        let Ok(state) = port.shared("", || Ok::<_, Infallible>(Mutex::new(first)));
        let mut turn = port.turn("");
        async move {
            turn.wait().await;
            Self { state: state.lock_owned().await, _turn: turn }
        }
    }

    /// Whether another source is in line.
    pub fn has_successor(&self) -> bool {
        Arc::strong_count(OwnedMutexGuard::mutex(&self.state)) > 1
    }
}

impl<T> Deref for Tenant<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.state
    }
}

impl<T> DerefMut for Tenant<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.state
    }
}
