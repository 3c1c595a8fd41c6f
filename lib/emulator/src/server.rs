//! The listening socket.

use std::{
    future::poll_fn,
    io,
    net::SocketAddr,
    sync::{Arc, Mutex, PoisonError},
    task::Poll,
    time::Duration,
};

use tokio::{
    net::TcpListener,
    task::{JoinHandle, JoinSet},
};

use crate::{state::Shared, transport::Transport};

/// Lets connections close before accepting again, when descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// Emptied when the server is dropped, so that the port is free at once rather than when the
/// runtime gets round to the aborted task.
type Listener = Arc<Mutex<Option<TcpListener>>>;

pub(crate) struct Server {
    pub address: SocketAddr,
    listener: Listener,
    task: JoinHandle<()>,
}

impl Server {
    pub async fn start(
        address: SocketAddr,
        transport: Transport,
        shared: Arc<Shared>,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind(address).await?;
        let address = listener.local_addr()?;
        let listener = Arc::new(Mutex::new(Some(listener)));
        Ok(Self {
            address,
            task: tokio::spawn(accept(listener.clone(), transport, shared)),
            listener,
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
        *self.listener.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

async fn accept(listener: Listener, transport: Transport, shared: Arc<Shared>) {
    // Dropped with this task, which aborts every connection.
    let mut connections = JoinSet::new();
    let mut id = 0;
    loop {
        let accepted = poll_fn(|context| {
            let listener = listener.lock().unwrap_or_else(PoisonError::into_inner);
            listener.as_ref().map_or(Poll::Pending, |listener| listener.poll_accept(context))
        });
        let Ok((stream, _)) = accepted.await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        id += 1;
        shared.counters.send_modify(|counters| counters.connections = id);
        while connections.try_join_next().is_some() {}
        connections.spawn(transport.clone().serve(stream, id, shared.clone()));
    }
}
