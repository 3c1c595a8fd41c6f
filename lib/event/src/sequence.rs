//! Ties together the batches of one stream or request.

use std::{
    any::Any,
    sync::{Arc, Mutex, PoisonError},
};

/// The batches that are parts of one stream or request. Clones are the same one.
#[derive(Clone, Debug, Default)]
pub struct Sequence(Arc<Mutex<Vec<Box<dyn Any + Send + Sync>>>>);

impl Sequence {
    /// A clone of the sequence's one `T`, which is made when it is first asked for. A sink keeps a
    /// handle here to remember something from one batch to the next.
    pub fn state<T: Default + Clone + Send + Sync + 'static>(&self) -> T {
        let mut states = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        states.iter().find_map(|state| state.downcast_ref().cloned()).unwrap_or_else(|| {
            let state = T::default();
            states.push(Box::new(state.clone()));
            state
        })
    }
}

impl PartialEq for Sequence {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clones_share_their_state_and_other_sequences_do_not() {
        let sequence = Sequence::default();
        let state: Arc<u8> = sequence.state();
        assert_eq!(sequence.state::<u16>(), 0);
        assert!(Arc::ptr_eq(&state, &sequence.clone().state()));
        assert!(!Arc::ptr_eq(&state, &Sequence::default().state()));
    }
}
