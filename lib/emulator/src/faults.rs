//! Scripted failures.
//!
//! A script is any `Fn(&Call) -> Option<Fault>`. It is asked about each valid, authorised call,
//! before the topic or queue is looked up. The scripts made here touch only `Publish` and
//! `CreateTask`, so a health check that races with them cannot change a test's outcome.

use std::{
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use crate::{Call, Code, Status};

/// What to do to a call in place of serving it normally.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Store nothing and answer with this status.
    Refuse(Status),
    /// Serve the call, then answer with this status, as if the reply had been lost.
    StoreThenRefuse(Status),
    /// Store nothing and answer as a proxy would: HTTP 502 with an HTML body. The call log shows
    /// `Unavailable`.
    BadGateway,
    /// Store nothing and never answer, even past the call's deadline.
    Hang,
    /// Wait this much longer, then serve the call if the client is still there.
    Delay(Duration),
    /// Store nothing and reset the TCP connection, which ends its other calls too.
    Reset,
    /// Store nothing and reset the call's stream with REFUSED_STREAM. HTTP/1.1 closes instead.
    RefuseStream,
    /// Store nothing, and answer a `Publish` with success and this many message ids.
    MessageIds(u64),
    /// Send GOAWAY, finish the calls in flight, this one included, and close the connection.
    /// HTTP/1.1 closes after the reply.
    GoAway,
}

impl Fault {
    /// Shorthand for [`Fault::Refuse`].
    pub fn refuse(code: Code, message: impl Into<String>) -> Self {
        Self::Refuse(Status::new(code, message))
    }

    /// Shorthand for [`Fault::StoreThenRefuse`].
    pub fn store_then_refuse(code: Code, message: impl Into<String>) -> Self {
        Self::StoreThenRefuse(Status::new(code, message))
    }
}

impl From<Code> for Fault {
    fn from(code: Code) -> Self {
        Self::refuse(code, "A scripted fault refused the call.")
    }
}

pub(crate) type Script = Arc<dyn Fn(&Call) -> Option<Fault> + Send + Sync>;

/// A script that gives the next deliveries these statuses or faults, one each, then lets all pass.
pub fn next<I>(faults: I) -> impl Fn(&Call) -> Option<Fault> + Send + Sync + use<I>
where
    I: IntoIterator<Item: Into<Fault>>,
{
    let faults: Vec<Fault> = faults.into_iter().map(Into::into).collect();
    let used = AtomicUsize::new(0);
    move |call| {
        let index = call.method.delivers().then(|| used.fetch_add(1, Ordering::Relaxed))?;
        faults.get(index).cloned()
    }
}

/// A script that fails a `share` (0 to 1) of deliveries with transient statuses, half of them
/// after storing. The seed fixes which of the deliveries fail, counted in order of arrival.
pub fn random(seed: u64, share: f64) -> impl Fn(&Call) -> Option<Fault> + Send + Sync {
    const TRANSIENT: [Code; 6] = [
        Code::Aborted,
        Code::DeadlineExceeded,
        Code::Internal,
        Code::ResourceExhausted,
        Code::Unavailable,
        Code::Unknown,
    ];
    let rng = Mutex::new(fastrand::Rng::with_seed(seed));
    move |call| {
        let mut rng = rng.lock().unwrap_or_else(PoisonError::into_inner);
        if !call.method.delivers() || rng.f64() >= share {
            return None;
        }
        let code = rng.choice(TRANSIENT)?;
        Some(if rng.bool() {
            Fault::store_then_refuse(code, "A scripted fault lost the reply.")
        } else {
            code.into()
        })
    }
}
