//! Few, large writes beneath h2.
//!
//! h2 writes and flushes each data frame by itself, and frames are 16 KiB unless the server allows
//! more. That is a system call and a packet per frame, which costs far more than copying it. So
//! frames gather here, h2's flushes are ignored, and the driver sends them when h2 has no more.

use std::{
    io::{ErrorKind, IoSlice, Result},
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll, ready},
};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::{lock, net::Io};

/// Gathered bytes are sent once there are this many, few enough to stay in the CPU's cache.
const GATHER_BYTES: usize = 256 << 10;
/// A write this large is worth its own system call, and is not copied.
const DIRECT_BYTES: usize = 64 << 10;

/// One handle goes to h2 and one stays with the driver. They are in one task and never contend.
pub(super) struct Coalescer<T>(Arc<Mutex<Outbox<T>>>);

struct Outbox<T> {
    io: T,
    gathered: Vec<u8>,
    /// How much of `gathered` has been written.
    sent: usize,
    reads: u64,
}

impl<T: Io> Outbox<T> {
    fn poll_drain(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        while self.sent < self.gathered.len() {
            match ready!(Pin::new(&mut self.io).poll_write(cx, &self.gathered[self.sent..]))? {
                0 => return Poll::Ready(Err(ErrorKind::WriteZero.into())),
                written => self.sent += written,
            }
        }
        self.gathered.clear();
        self.sent = 0;
        Poll::Ready(Ok(()))
    }
}

impl<T: Io> Coalescer<T> {
    pub fn new(io: T) -> Self {
        Self(Arc::new(Mutex::new(Outbox { io, gathered: Vec::new(), sent: 0, reads: 0 })))
    }

    /// How often something has come from the peer.
    pub fn reads(&self) -> u64 {
        lock(&self.0).reads
    }

    /// The real flush.
    pub fn poll_send(&self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        let mut outbox = lock(&self.0);
        ready!(outbox.poll_drain(cx))?;
        Pin::new(&mut outbox.io).poll_flush(cx)
    }
}

impl<T> Clone for Coalescer<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Io> AsyncRead for Coalescer<T> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<Result<()>> {
        let mut outbox = lock(&self.0);
        ready!(Pin::new(&mut outbox.io).poll_read(cx, buf))?;
        outbox.reads += 1;
        Poll::Ready(Ok(()))
    }
}

impl<T: Io> AsyncWrite for Coalescer<T> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bufs: &[IoSlice<'_>],
    ) -> Poll<Result<usize>> {
        let mut outbox = lock(&self.0);
        let size = bufs.iter().map(|buf| buf.len()).sum();
        if size >= DIRECT_BYTES || outbox.gathered.len() + size > GATHER_BYTES {
            ready!(outbox.poll_drain(cx))?;
        }
        if size >= DIRECT_BYTES {
            return Pin::new(&mut outbox.io).poll_write_vectored(cx, bufs);
        }
        bufs.iter().for_each(|buf| outbox.gathered.extend_from_slice(buf));
        Poll::Ready(Ok(size))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        ready!(self.poll_send(cx))?;
        Pin::new(&mut lock(&self.0).io).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;

    use futures::FutureExt;
    use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};

    use super::*;

    #[tokio::test]
    async fn flushed_frames_wait_for_the_driver() {
        let (near, mut far) = duplex(1 << 20);
        let mut io = Coalescer::new(near);
        for _ in 0..15 {
            io.write_all(&[7; 16 << 10]).await.unwrap();
            io.flush().await.unwrap();
        }
        let mut received = vec![0; 1 << 20];
        assert!(far.read(&mut received).now_or_never().is_none());
        poll_fn(|cx| io.poll_send(cx)).await.unwrap();
        assert_eq!(far.read(&mut received).await.unwrap(), 15 * (16 << 10));
    }

    #[tokio::test]
    async fn gathered_and_direct_writes_keep_their_order_under_backpressure() {
        let (near, mut far) = duplex(1000);
        let sizes = [9, 70_000, 60_000, 60_000, 60_000, 60_000, 60_000, 300_000, 1];
        let writes: Vec<_> = (0..).zip(sizes).map(|(byte, size)| vec![byte; size]).collect();
        let write = async {
            let mut io = Coalescer::new(near);
            for write in &writes {
                io.write_all(write).await.unwrap();
            }
            io.shutdown().await.unwrap();
        };
        let mut received = Vec::new();
        tokio::join!(write, far.read_to_end(&mut received)).1.unwrap();
        assert!(received == writes.concat());
    }
}
