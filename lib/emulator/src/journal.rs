//! Accounts for a call from its arrival to its end, however it ends.

use crate::{Call, Code, Method, ordering::Claim, state::Shared, wire::Reply};

/// A call in flight. The accounts are settled on drop, since hyper drops a cancelled call.
pub(crate) struct Entry<'a> {
    shared: &'a Shared,
    method: Method,
    log_index: Option<usize>,
    claim: Option<Claim>,
    stored: u64,
    answer: Option<Code>,
}

impl<'a> Entry<'a> {
    pub fn open(shared: &'a Shared, call: &Call) -> Self {
        let mut state = shared.lock();
        let claim = state.order.enter(call);
        let log_index = shared.settings.keeps().then(|| {
            state.calls.push(call.clone());
            state.calls.len() - 1
        });
        drop(state);
        shared.counters.send_modify(|counters| {
            counters.calls += 1;
            counters.calls_in_flight += 1;
            counters.peak_calls_in_flight =
                counters.peak_calls_in_flight.max(counters.calls_in_flight);
        });
        Self { shared, method: call.method, log_index, claim, stored: 0, answer: None }
    }

    /// Notes that the call took effect, whatever the client will be told.
    pub fn served(&mut self, reply: &Reply) {
        self.stored = match reply {
            Reply::MessageIds(ids) => ids.end - ids.start,
            _ => 1,
        };
    }

    pub fn close(mut self, answer: Code) {
        self.answer = Some(answer);
    }
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        let mut state = self.shared.lock();
        if let Some(claim) = self.claim.take() {
            state.order.leave(claim, self.answer.is_some());
        }
        if let Some(index) = self.log_index {
            state.calls[index].status = self.answer.or(Some(Code::Cancelled));
        }
        drop(state);
        // Last, so that whoever waits on a count finds the log up to date.
        self.shared.counters.send_modify(|counters| {
            counters.calls_in_flight -= 1;
            match self.method {
                Method::Publish => counters.messages += self.stored,
                Method::CreateTask => counters.tasks += self.stored,
                Method::CreateTopic => counters.topics_created += self.stored,
                _ => {}
            }
        });
    }
}
