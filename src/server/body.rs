//! Reads a request's body, if it is small enough and comes fast enough.

use bytes::BytesMut;
use http::header::EXPECT;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::time::{Instant, timeout, timeout_at};

use super::{Refusal, Request, intake::Admitted, limits};

/// A declared length is trusted, for allocating, up to this many times what has arrived.
const TRUST: usize = 8;

/// Judges a sender's progress, period by period.
#[derive(Default)]
struct Pace {
    /// The bytes that had arrived when the period began.
    before: usize,
    slow_periods: u32,
}

impl Admitted<'_> {
    /// Reads the whole body. `declared` is its length, if the bytes so far tell it.
    pub async fn read(
        &mut self,
        body: &mut Incoming,
        declared: impl Fn(&[u8]) -> Option<usize>,
    ) -> Result<BytesMut, Refusal> {
        let (mut bytes, mut pace) = (BytesMut::new(), Pace::default());
        let mut deadline = Instant::now() + limits::PACE_PERIOD;
        loop {
            let length = declared(&bytes).unwrap_or(0);
            if length.max(bytes.len()) > limits::REQUEST_BYTES {
                return Err(Refusal::TooLarge { limit: limits::REQUEST_BYTES, unit: "bytes" });
            }
            let frame = match timeout_at(deadline, body.frame()).await {
                Ok(Some(frame)) => frame.map_err(|source| Refusal::Incomplete { source })?,
                Ok(None) => break,
                Err(_) if self.intake.shutdown.has_begun() => return Err(Refusal::Interrupted),
                Err(_) => {
                    pace.judge(bytes.len(), self.share.is_contended())?;
                    deadline = Instant::now() + limits::PACE_PERIOD;
                    continue;
                }
            };
            let Ok(chunk) = frame.into_data() else { continue };

            // The time spent waiting for memory is not the sender's.
            let began = Instant::now();
            self.share.grow(chunk.len()).await?;
            deadline += began.elapsed();
            let needed = bytes.len() + chunk.len();
            if needed > bytes.capacity() {
                bytes.reserve(length.clamp(needed, needed * TRUST) - bytes.len());
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }
}

impl Pace {
    fn judge(&mut self, received: usize, is_contended: bool) -> Result<(), Refusal> {
        let gained = received - std::mem::replace(&mut self.before, received);
        self.slow_periods = if gained < limits::PACE_BYTES { self.slow_periods + 1 } else { 0 };
        let is_in_the_way = is_contended && gained <= received / limits::CONTENDED_PACE_DIVISOR;
        if is_in_the_way || self.slow_periods >= limits::SLOW_PERIODS {
            return Err(Refusal::TooSlow);
        }
        Ok(())
    }
}

/// Reads past what is left of an HTTP/1 body, for a while. Many senders look for the reply only
/// when they have sent everything, and would see a reset connection instead of the reason.
pub(super) fn discard(request: Request) {
    if !request.body().is_end_stream() && !request.headers().contains_key(EXPECT) {
        let mut body = request.into_body();
        let read_all = async move { while let Some(Ok(_)) = body.frame().await {} };
        tokio::spawn(timeout(limits::PACE_PERIOD, read_all));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The period at whose end a sender is refused, if it starts with `first` bytes.
    fn refused_after(first: usize, per_period: usize, is_contended: bool) -> Option<usize> {
        let mut pace = Pace::default();
        (1..=20).find(|period| pace.judge(first + per_period * period, is_contended).is_err())
    }

    #[test]
    fn a_trickle_is_refused_and_a_slow_link_is_not() {
        assert_eq!(refused_after(0, 10, false), Some(6));
        assert_eq!(refused_after(50 << 20, 10 << 10, false), None);
    }

    #[test]
    fn a_sender_that_holds_memory_which_others_need_must_hurry() {
        assert_eq!(refused_after(50 << 20, 10 << 10, true), Some(2));
        assert_eq!(refused_after(0, 10 << 10, true), None);
    }
}
