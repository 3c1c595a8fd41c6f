//! Hands every unsettled record back to its submission, for a successor to send.

use std::{mem, sync::Arc};

use tokio::sync::oneshot;

use super::{Engine, streak::Streak};
use crate::{Content, Unsent};

#[derive(Debug, Default)]
pub(super) enum Phase {
    #[default]
    Open,
    /// No job begins. The sender is dropped once those that had begun have ended.
    Recalling(Option<oneshot::Sender<()>>),
    Recalled,
}

impl Engine {
    /// Starts no more jobs, and resolves when those that have begun have ended.
    pub fn begin_recall(&mut self) -> oneshot::Receiver<()> {
        let (sender, quiet) = oneshot::channel();
        if !self.is_recalled() {
            self.phase = Phase::Recalling((!self.busy.is_empty()).then_some(sender));
        }
        quiet
    }

    /// Gives up on the jobs that have not ended.
    pub fn end_recall(&mut self) {
        self.phase = Phase::Recalled;
        let mut batches = self.scheduler.take_all();
        batches.extend(self.busy.drain().chain(self.faulty.drain(..)));
        batches.extend(mem::take(&mut self.streaks).into_values().flat_map(Streak::into_waiting));
        for batch in batches {
            let (destination, key) = self.scheduler.partition(batch.lane);
            // What the service refused is simply sent again.
            let fault = batch.fault.as_ref().filter(|_| batch.wire.is_empty());
            let unsent = batch.wires().map(|wire| Unsent {
                key: Arc::clone(key),
                content: fault.map_or_else(
                    || Content::Encoded(destination.clone(), wire),
                    |failure| Content::Faulty(Arc::clone(failure)),
                ),
            });
            self.accounts.hand_back(&batch, unsent);
        }
        self.scheduler = super::Scheduler::new(Arc::clone(&self.settings));
    }

    pub fn is_recalled(&self) -> bool {
        matches!(self.phase, Phase::Recalled)
    }
}
