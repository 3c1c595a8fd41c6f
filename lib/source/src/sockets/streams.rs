//! Accepts connections, and reads each in its turn.

use std::{num::NonZeroUsize, sync::Arc, task::Poll, time::Duration};

use futures::{
    FutureExt, StreamExt,
    future::{OptionFuture, poll_fn, ready},
    stream::{self, BoxStream, SelectAll},
};
use metrics::Gauge;
use socket2::TcpKeepalive;
use tokio::sync::{Semaphore, watch};
use vector_gcp_component::{BoxError, Context, Shutdown};
use vector_gcp_net::{Accepted, Address, Budget, Connections, ListenerTls, Port};

use super::{
    arrival::{Arrival, Arrivals, BURST_BYTES},
    connection::{Connection, Rules, Terms},
    tenancy::Tenant,
};

/// Unless the config sets a limit, and if the process has the descriptors.
const CONNECTIONS: usize = 10_000;

/// How a source takes TCP or Unix connections.
#[derive(Clone)]
pub struct StreamListener {
    /// Where it listens.
    pub address: Address,
    /// The permissions of a Unix socket's file.
    pub file_mode: Option<u32>,
    /// Its TLS.
    pub tls: ListenerTls,
    /// How many connections may be open. Further ones wait in the kernel.
    pub connection_limit: Option<NonZeroUsize>,
    /// The silence after which TCP asks whether a sender is still there.
    pub keepalive: Duration,
    /// The size of each connection's buffer in the kernel.
    pub receive_buffer: Option<NonZeroUsize>,
    /// What connections are held to.
    pub terms: Terms,
}

/// What one source of a port hands to the next.
struct Open {
    connections: SelectAll<BoxStream<'static, Arrival>>,
    rules: watch::Sender<Rules>,
    budget: Arc<Budget>,
}

struct Reader {
    /// Until a stop has taken the connections that were waiting.
    port: Option<Arc<Port<Connections>>>,
    /// From a stop on, how many more may have been waiting.
    backlog: Option<u16>,
    open: Tenant<Open>,
    options: StreamListener,
    limit: usize,
    shutdown: Shutdown,
    gauge: Gauge,
}

impl StreamListener {
    /// Reads the certificates and takes the port, which an earlier source may still be reading.
    pub fn listen(&self, context: &Context) -> Result<Arrivals, BoxError> {
        let (tls, options) = (self.tls.handshaker(&[])?, self.clone());
        let port = Port::<Connections>::bind(&self.address, self.file_mode, context)?;
        let Context { meter, shutdown, descriptors, .. } = context.clone();
        let limit = self.connection_limit.map_or(CONNECTIONS, NonZeroUsize::get).min(descriptors);
        let gauge = meter.gauge("open_connections", &[]);
        let rules = Rules { terms: self.terms.clone(), tls, meter, is_stopping: false };
        let first = Open {
            connections: SelectAll::new(),
            rules: watch::Sender::new(rules.clone()),
            budget: Budget::new(Semaphore::MAX_PERMITS),
        };
        let reader = Tenant::queue(&port.state, first).map(move |open| {
            open.rules.send_replace(rules);
            let reader =
                Reader { port: Some(port), backlog: None, open, options, limit, shutdown, gauge };
            stream::unfold(reader, async |mut reader| Some((reader.next().await?, reader)))
        });
        Ok(reader.flatten_stream().boxed())
    }
}

impl Reader {
    async fn next(&mut self) -> Option<Vec<Arrival>> {
        loop {
            self.gauge.set(self.open.connections.len() as f64);
            let (limit, is_stopping) = (self.limit, self.backlog.is_some());
            let accept = self.port.as_ref().map(async |port| {
                if is_stopping {
                    port.accept_waiting(limit).await
                } else {
                    Some(port.accept(limit).await)
                }
            });
            let has_connections = !self.open.connections.is_empty();
            tokio::select! {
                biased;
                () = self.shutdown.begun(), if !is_stopping => {
                    if self.open.has_successor() {
                        return None;
                    }
                    self.backlog = Some(Connections::BACKLOG);
                    self.open.rules.send_modify(|rules| rules.is_stopping = true);
                    // If a source of another type has the port too, those that wait are for it.
                    self.port.take_if(|port| Arc::strong_count(port) > 1);
                }
                Some(accepted) = OptionFuture::from(accept) => {
                    if accepted.is_none() || self.backlog == Some(0) {
                        self.port = None;
                    }
                    self.backlog = self.backlog.map(|left| left.saturating_sub(1));
                    accepted.into_iter().for_each(|accepted| self.admit(accepted));
                }
                first = next_or_end(&mut self.open.connections), if has_connections => {
                    if let Some(first) = first {
                        return Some(self.burst(first));
                    }
                }
                else => return None,
            }
        }
    }

    /// `first`, and what the other connections have ready.
    fn burst(&mut self, first: Arrival) -> Vec<Arrival> {
        let (mut weight, mut burst) = (first.weight(), vec![first]);
        while weight < BURST_BYTES
            && let Some(Some(next)) = self.open.connections.next().now_or_never()
        {
            weight += next.weight();
            burst.push(next);
        }
        burst
    }

    fn admit(&mut self, accepted: Accepted) {
        let StreamListener { terms, keepalive, receive_buffer, .. } = &self.options;
        if !terms.permits(&accepted.peer) {
            return tracing::warn!(
                "refused {}, which `permit_origin` does not list",
                accepted.peer
            );
        }
        let socket = accepted.options();
        // Each fails only for a Unix socket or a connection that has ended.
        socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(*keepalive)).ok();
        receive_buffer.map(|bytes| socket.set_recv_buffer_size(bytes.get()).ok());

        let Open { connections, rules, budget } = &mut *self.open;
        let opened = Connection::open(accepted, rules.subscribe(), budget.share());
        let arrivals = |connection: Connection| {
            stream::unfold(connection, async |mut it| Some((it.next().await?, it)))
        };
        connections.push(opened.into_stream().filter_map(ready).flat_map(arrivals).boxed());
        if connections.len() == self.limit {
            tracing::warn!(
                "{} connections are open, and further ones wait: raise `connection_limit`, or the process's limit on open files",
                self.limit
            );
        }
    }
}

/// The next arrival, or `None` as soon as a connection has ended.
async fn next_or_end(connections: &mut SelectAll<BoxStream<'static, Arrival>>) -> Option<Arrival> {
    let before = connections.len();
    poll_fn(|context| match connections.poll_next_unpin(context) {
        Poll::Pending if connections.len() < before => Poll::Ready(None),
        polled => polled,
    })
    .await
}
