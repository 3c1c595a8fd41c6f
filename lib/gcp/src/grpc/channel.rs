//! One HTTP/2 connection, as its calls see it.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
};

use h2::{
    Reason, SendStream,
    client::{ResponseFuture, SendRequest},
};
use http::Request;
use tokio::sync::Notify;

use super::{payload::Payload, streams::Streams};
use crate::{Code, Endpoint, Status, net::Connector};

/// A channel connects once. When retired it takes no new calls, and closes after the last.
pub(super) struct Channel {
    pub connector: Arc<Connector>,
    /// Set before any stream is allowed.
    pub sender: OnceLock<SendRequest<Payload>>,
    pub streams: Streams,
    /// Why the driver stopped.
    failure: OnceLock<Status>,
    /// Calls that have a stream or wait for one.
    load: AtomicUsize,
    used: AtomicBool,
    /// The server has allowed streams, so it is there and speaks HTTP/2.
    pub greeted: AtomicBool,
    became_busy: Notify,
    became_drained: Notify,
}

impl Channel {
    pub fn new(connector: Arc<Connector>) -> Self {
        Self {
            connector,
            sender: OnceLock::new(),
            streams: Streams::new(),
            failure: OnceLock::new(),
            load: AtomicUsize::new(0),
            greeted: AtomicBool::new(false),
            used: AtomicBool::new(false),
            became_busy: Notify::new(),
            became_drained: Notify::new(),
        }
    }

    pub fn endpoint(&self) -> &Endpoint {
        self.connector.endpoint()
    }

    pub fn load(&self) -> usize {
        self.load.load(SeqCst)
    }

    pub fn is_full(&self) -> bool {
        self.load() >= self.streams.limit()
    }

    pub fn is_retired(&self) -> bool {
        self.streams.is_closed()
    }

    pub fn retire(&self) {
        self.streams.close();
        self.became_drained.notify_one();
    }

    pub fn fail(&self, status: Status) {
        self.failure.get_or_init(|| status);
        self.retire();
    }

    /// The status of a call that `error` ended. Anything but a reset of its own stream, which a
    /// server may send in order to shed load, ends the channel too.
    pub fn broke(&self, error: h2::Error) -> Status {
        if !error.is_reset() {
            self.retire();
        }
        // h2 gives a server's GOAWAY only to the streams past the last one that it took.
        let unprocessed = error.is_remote()
            && (error.is_go_away() || error.reason() == Some(Reason::REFUSED_STREAM));
        let known = self.failure.get().cloned();
        Status {
            unprocessed,
            ..known.unwrap_or_else(|| Status::disconnected(self.endpoint(), &error))
        }
    }

    pub fn ensure_was_used(&self) -> Result<(), Status> {
        if self.used.load(SeqCst) {
            return Ok(());
        }
        let status = self.failure.get().cloned().unwrap_or_else(|| self.closed());
        Err(Status { unprocessed: self.greeted.load(SeqCst), ..status })
    }

    pub fn closed(&self) -> Status {
        Status::new(Code::Unavailable, format!("{} closed the connection", self.endpoint()))
    }

    /// Completes when there is a call.
    pub async fn busy(&self) {
        while self.load() == 0 {
            self.became_busy.notified().await;
        }
    }

    /// Completes when there will never be a call again.
    pub async fn drained(&self) {
        while !(self.is_retired() && self.load() == 0) {
            self.became_drained.notified().await;
        }
    }
}

/// A call's claim on a channel, from when it chooses that until it ends.
pub(super) struct Lease {
    channel: Arc<Channel>,
    has_stream: bool,
}

impl Lease {
    pub fn new(channel: Arc<Channel>) -> Self {
        if channel.load.fetch_add(1, SeqCst) == 0 {
            channel.became_busy.notify_one();
        }
        Self { channel, has_stream: false }
    }

    pub fn channel(&self) -> &Channel {
        &self.channel
    }

    /// Waits for a stream and opens it. `None` if the channel is retired, with nothing sent.
    pub async fn start(
        &mut self,
        head: impl Fn() -> Result<Request<()>, Status>,
    ) -> Result<Option<(ResponseFuture, SendStream<Payload>)>, Status> {
        let channel = &self.channel;
        self.has_stream = channel.streams.take().await;
        let Some(sender) = channel.sender.get().filter(|_| self.has_stream) else {
            return Ok(None);
        };
        let started = sender.clone().send_request(head()?, false).ok();
        match started {
            Some(_) => channel.used.store(true, SeqCst),
            None => channel.retire(),
        }
        Ok(started)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.has_stream {
            self.channel.streams.give_back();
        }
        if self.channel.load.fetch_sub(1, SeqCst) == 1 && self.channel.is_retired() {
            self.channel.became_drained.notify_one();
        }
    }
}
