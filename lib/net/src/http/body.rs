//! Reads a request's body, if it is small enough and comes fast enough.

use bytes::{Bytes, BytesMut};
use http::header::EXPECT;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::time::{Instant, timeout, timeout_at};

use super::{Admitted, Refusal, Request, limits};

/// A body's buffer is at most this many times what has arrived, whatever length was declared.
const GROWTH: usize = 4;

const TOO_LARGE: Refusal = Refusal::TooLarge { limit: limits::REQUEST_BYTES, unit: "bytes" };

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
        let (mut bytes, mut pace) = (Vec::new(), Pace::default());
        let mut deadline = Instant::now() + limits::PACE_PERIOD;
        loop {
            let length = declared(&bytes);
            if length.is_some_and(|length| length > limits::REQUEST_BYTES) {
                return Err(TOO_LARGE);
            }
            let frame = match timeout_at(deadline, body.frame()).await {
                Ok(Some(frame)) => frame.map_err(|source| Refusal::Incomplete { source })?,
                Ok(None) => break,
                Err(_) if self.gate.shutdown.is_program_stopping() => {
                    return Err(Refusal::Interrupted);
                }
                Err(_) => {
                    pace.judge(bytes.len(), self.share.is_contended())?;
                    deadline = Instant::now() + limits::PACE_PERIOD;
                    continue;
                }
            };
            let Ok(chunk) = frame.into_data() else { continue };

            let needed = bytes.len() + chunk.len();
            if needed > bytes.capacity() {
                let (capacity, began) = (capacity_for(needed, length)?, Instant::now());
                self.share.grow(capacity - bytes.capacity()).await?;
                // The time spent waiting for memory is not the sender's.
                deadline += began.elapsed();
                bytes.reserve_exact(capacity - bytes.len());
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(Bytes::from(bytes).into())
    }
}

/// The next size of a buffer that grows in steps to end at the declared length, or at the limit.
fn capacity_for(needed: usize, declared: Option<usize>) -> Result<usize, Refusal> {
    let last = declared.filter(|length| *length >= needed).unwrap_or(limits::REQUEST_BYTES);
    let steps = std::iter::successors(Some(last), |size| Some(size / GROWTH));
    steps.take_while(|size| *size >= needed).last().ok_or(TOO_LARGE)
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
