//! Reads one connection. It holds no buffer but its unfinished frame, for which it pays the budget.

use std::{
    fmt::Display,
    future::poll_fn,
    io::{self, ErrorKind},
    mem::MaybeUninit,
    net::Shutdown,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use bytes::BytesMut;
use futures::{FutureExt, future::OptionFuture};
use ipnet::IpNet;
use socket2::SockRef;
use tokio::{
    io::{AsyncRead, ReadBuf},
    sync::watch,
    time::{Instant, sleep_until},
};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;
use vector_gcp_codec::decode::Framer;
use vector_gcp_component::Meter;
use vector_gcp_net::{Accepted, Handshaker, Peer, Place, Share, Stream, socket_of};

use super::arrival::{Arrival, discard};

/// What a connection may read before the others have their turn.
const READ_BYTES: usize = 64 << 10;
/// So much of an unfinished frame is free, so that ordinary lines never wait for memory. It is also
/// the size of a read while others wait.
const FREE_BYTES: usize = 8 << 10;
/// While others wait for memory, a frame that holds some must grow by so much in each period. That
/// is less than the kernel buffers, so a sender is not blamed for the time that we did not read.
const PACE_BYTES: usize = 32 << 10;
const PACE_PERIOD: Duration = Duration::from_secs(5);
/// At a stop, a sender that sends nothing for this long has ended.
const QUIET: Duration = Duration::from_millis(250);
/// What a sender's own kernel may have taken from it besides what ours has.
const UNDER_WAY_BYTES: u64 = 4 << 20;

/// What a listener holds its connections to. A reload applies it to those that are open.
#[derive(Clone)]
pub struct Terms {
    /// At the start of a stream.
    pub framer: Framer,
    /// The networks that may connect, unless all may.
    pub origins: Option<Vec<IpNet>>,
    /// The age at which a connection is asked to close.
    pub max_age: Option<Duration>,
    /// How long one that has been asked to close may go on sending.
    pub closing_time: Duration,
}

/// The present source's.
#[derive(Clone)]
pub(super) struct Rules {
    pub terms: Terms,
    pub tls: Handshaker,
    pub meter: Meter,
    pub is_stopping: bool,
}

impl Terms {
    pub(super) fn permits(&self, peer: &Peer) -> bool {
        let (Some(origins), Some(ip)) = (&self.origins, peer.ip()) else { return true };
        origins.iter().any(|network| network.contains(&ip))
    }
}

pub(super) struct Connection {
    stream: Stream,
    peer: Arc<Peer>,
    _place: Place,
    rules: watch::Receiver<Rules>,
    framer: Framer,
    buffer: BytesMut,
    share: Share,
    /// When the present period ends, and the length that the frame must have by then.
    pace: Option<(Instant, usize)>,
    opened: Instant,
    state: State,
}

#[derive(Clone, Copy)]
enum State {
    Open {
        until: Option<Instant>,
    },
    /// The sender has been asked to close. Past the deadline, only the bytes that are `owed`,
    /// because they had been sent by then, are still read.
    Closing {
        deadline: Option<Instant>,
        owed: u64,
    },
    /// The last frame ends with the buffer.
    Ended,
}

impl Connection {
    /// The handshake has a task of its own, so that it needs nobody to ask for events.
    pub async fn open(
        accepted: Accepted,
        mut rules: watch::Receiver<Rules>,
        share: Share,
    ) -> Option<Self> {
        let Accepted { stream, peer, place } = accepted;
        let (tls, framer, closing_time) = {
            let Rules { terms, tls, .. } = &*rules.borrow();
            (tls.clone(), terms.framer.clone(), terms.closing_time)
        };
        let (is_tls, peer) = (tls.is_tls(), Arc::new(peer));
        let named = Arc::clone(&peer);
        let opening = async move { tls.open(stream, &named).await };
        let stream = if is_tls {
            let too_late = async {
                rules.wait_for(|rules| rules.is_stopping).await.map(drop).ok();
                tokio::time::sleep(closing_time).await;
            };
            tokio::select! {
                biased;
                opened = AbortOnDropHandle::new(tokio::spawn(opening.in_current_span())) => opened.ok()??,
                () = too_late => return None,
            }
        } else {
            opening.await?
        };
        let (buffer, opened, state) =
            (BytesMut::new(), Instant::now(), State::Open { until: None });
        rules.mark_changed();
        Some(Self {
            stream,
            peer,
            _place: place,
            rules,
            framer,
            buffer,
            share,
            pace: None,
            opened,
            state,
        })
    }

    /// Its next frames, until it ends.
    pub async fn next(&mut self) -> Option<Arrival> {
        loop {
            let at_end = matches!(self.state, State::Ended);
            match self.framer.split(&mut self.buffer, at_end) {
                Ok(Some(frames)) => {
                    // What is left must not keep the allocation of the frames alive.
                    (self.buffer, self.pace) = (BytesMut::from(&self.buffer[..]), None);
                    self.share.release();
                    return Some(Arrival { peer: Arc::clone(&self.peer), frames });
                }
                Ok(None) if at_end => {
                    return self
                        .framer
                        .finish(&self.buffer)
                        .err()
                        .and_then(|error| self.fail(error));
                }
                Ok(None) => {
                    self.pay().await;
                    self.advance().await?;
                }
                Err(error) => return self.fail(error),
            }
        }
    }

    /// Waits until the unfinished frame may be kept.
    async fn pay(&mut self) {
        let held = self.buffer.len();
        if held <= FREE_BYTES {
            return;
        }
        if self.share.grow_to(held).now_or_never().is_none() {
            // Every connection may wait, so none is refused.
            self.share.grow_to(held).await.ok();
            self.pace = None;
        }
        if self.pace.is_none_or(|(_, goal)| held >= goal) {
            self.pace = Some((Instant::now() + PACE_PERIOD, held + PACE_BYTES));
        }
    }

    /// Waits for one thing to happen. Gives `None` if the connection is cut off.
    async fn advance(&mut self) -> Option<()> {
        let now = Instant::now();
        let is_past = |time: Option<Instant>| time.is_some_and(|time| time <= now);
        let (timeout, is_late) = match self.state {
            State::Open { until } if is_past(until) => {
                self.close();
                return Some(());
            }
            State::Open { until } => (until, false),
            State::Closing { deadline, owed: 0 } if is_past(deadline) => {
                return self.cut_off("it went on sending after it was asked to close");
            }
            State::Closing { deadline, .. } if self.rules.borrow().is_stopping => {
                (Some(now + QUIET), is_past(deadline))
            }
            State::Closing { deadline, .. } => {
                (deadline.map(|it| it.max(now + QUIET)), is_past(deadline))
            }
            State::Ended => return Some(()),
        };
        let size = if self.share.is_contended() { FREE_BYTES } else { READ_BYTES };
        let Self { stream, buffer, state, rules, pace, .. } = self;
        let read = poll_fn(|context| {
            let read = poll_read(stream, context, buffer, size);
            match (&mut *state, &read) {
                (State::Closing { owed, .. }, Poll::Ready(Ok(bytes))) => {
                    *owed = owed.saturating_sub(*bytes as u64);
                }
                (State::Closing { owed, .. }, Poll::Pending) if is_late && unread(stream) == 0 => {
                    *owed = 0
                }
                _ => {}
            }
            read
        });
        tokio::select! {
            biased;
            Ok(()) = rules.changed() => self.follow_rules(),
            read = read => match read {
                Ok(1..) => {}
                // Many senders end TLS without saying so.
                Err(error) if error.kind() != ErrorKind::UnexpectedEof => return self.cut_off(error),
                _ => self.state = State::Ended,
            },
            Some(()) = OptionFuture::from(timeout.map(sleep_until)) => {
                if matches!(self.state, State::Closing { .. }) && unread(&self.stream) == 0 {
                    self.state = State::Ended;
                }
            }
            Some(()) = OptionFuture::from(pace.map(|(end, _)| sleep_until(end))) => {
                if self.share.is_contended() {
                    return self.cut_off("it stalled while other senders waited for memory");
                }
                self.pace = None;
            }
        }
        Some(())
    }

    fn follow_rules(&mut self) {
        let rules = self.rules.borrow_and_update();
        let earlier = std::mem::replace(&mut self.framer, rules.terms.framer.clone());
        self.framer.take_over(&earlier);
        let is_welcome = rules.terms.permits(&self.peer) && rules.tls.admits(&self.stream);
        if let State::Open { until } = &mut self.state {
            let age = if is_welcome && !rules.is_stopping {
                rules.terms.max_age
            } else {
                Some(Duration::ZERO)
            };
            *until = age.and_then(|age| self.opened.checked_add(age));
        }
    }

    /// Ends our half, which tells a sender such as rsyslog to connect anew. TLS gets no alert, since
    /// a sender that closed with one unread would lose what it had not yet sent.
    fn close(&mut self) {
        SockRef::from(&socket_of(&self.stream)).shutdown(Shutdown::Write).ok();
        let deadline = Instant::now().checked_add(self.rules.borrow().terms.closing_time);
        self.state = State::Closing { deadline, owed: unread(&self.stream) + UNDER_WAY_BYTES };
    }

    /// Ends it where it stands. A frame that is known to be unfinished is not sent as if whole.
    fn cut_off(&self, why: impl Display) -> Option<()> {
        match self.buffer.len() {
            0 => tracing::debug!("the connection from {} ended: {why}", self.peer),
            bytes => {
                return self
                    .fail(format_args!("its connection ended {bytes} bytes into a frame: {why}"));
            }
        }
        None
    }

    fn fail<T>(&self, why: impl Display) -> Option<T> {
        discard(&self.rules.borrow().meter, &self.peer, why);
        None
    }
}

/// Reads by way of the stack, so that a connection that waits has no room set aside.
fn poll_read(
    stream: &mut Stream,
    context: &mut Context<'_>,
    buffer: &mut BytesMut,
    size: usize,
) -> Poll<io::Result<usize>> {
    let mut room = [MaybeUninit::uninit(); READ_BYTES];
    let mut room = ReadBuf::uninit(&mut room[..size]);
    Pin::new(stream).poll_read(context, &mut room).map_ok(|()| {
        buffer.extend_from_slice(room.filled());
        room.filled().len()
    })
}

/// What the kernel has received of it.
fn unread(stream: &Stream) -> u64 {
    rustix::io::ioctl_fionread(socket_of(stream)).unwrap_or(0)
}
