//! One request on a connection of its own, and the answer as it arrives.

use std::{
    future::poll_fn,
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use futures::{FutureExt, future::Fuse};
use http::{Request, response::Parts};
use http_body_util::Empty;
use hyper::{
    body::{Body, Incoming},
    client::conn::http1::{Builder, Connection},
};
use hyper_util::rt::TokioIo;

use super::address::Io;

const READ_BYTES: usize = 64 << 10;

type Http1 = Connection<TokioIo<Box<dyn Io>>, Empty<Bytes>>;

/// It drives its own connection: each log line is a piece of the body, and handing every one from
/// task to task would cost more than reading it.
pub struct Answer {
    connection: Fuse<Http1>,
    body: Incoming,
}

impl Answer {
    pub async fn to(
        request: Request<Empty<Bytes>>,
        io: Box<dyn Io>,
    ) -> hyper::Result<(Parts, Self)> {
        let (mut sender, connection) =
            Builder::new().max_buf_size(READ_BYTES).handshake(TokioIo::new(io)).await?;
        let (mut connection, mut response) =
            (connection.fuse(), sender.send_request(request).boxed());
        // A connection that fails tells the response or the body why.
        let response = poll_fn(|context| {
            let _ = connection.poll_unpin(context);
            response.poll_unpin(context)
        });
        let (head, body) = response.await?.into_parts();
        Ok((head, Self { connection, body }))
    }

    /// The next piece, or `None` if the answer is complete. Cancel-safe.
    pub async fn next(&mut self) -> hyper::Result<Option<Bytes>> {
        poll_fn(|context| self.poll_next(context)).await
    }

    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<hyper::Result<Option<Bytes>>> {
        let mut frame = Pin::new(&mut self.body).poll_frame(context);
        if frame.is_pending() {
            let _ = self.connection.poll_unpin(context);
            frame = Pin::new(&mut self.body).poll_frame(context);
        }
        let frame = ready!(frame).transpose()?;
        Poll::Ready(Ok(frame.map(|frame| frame.into_data().unwrap_or_default())))
    }
}
