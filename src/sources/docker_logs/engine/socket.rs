//! A socket that lets data gather.
//!
//! The engine makes one write for each log line, and a socket that the runtime watches wakes it for
//! each, whether or not anybody reads. So while data flows this socket is not watched, but read
//! once a millisecond.

use std::{
    io,
    os::fd::OwnedFd,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use rustix::io::{Errno, read, retry_on_intr};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::{TcpStream, UnixStream},
    time::{Sleep, sleep},
};

const GATHERING: Duration = Duration::from_millis(1);

/// A stream that can leave the runtime and come back.
pub trait Watched: AsyncRead + AsyncWrite + Unpin + Sized {
    fn watch(descriptor: OwnedFd) -> io::Result<Self>;
    fn unwatch(self) -> io::Result<OwnedFd>;
}

pub enum Socket<W> {
    Watched(W),
    /// With a pause if the last read found nothing.
    Flowing(OwnedFd, Option<Pin<Box<Sleep>>>),
    /// A change between the two has failed.
    Lost,
}

impl<W: Watched> Socket<W> {
    fn watched(&mut self) -> io::Result<Pin<&mut W>> {
        *self = match std::mem::replace(self, Self::Lost) {
            Self::Flowing(descriptor, _) => Self::Watched(W::watch(descriptor)?),
            other => other,
        };
        match self {
            Self::Watched(stream) => Ok(Pin::new(stream)),
            _ => Err(io::ErrorKind::NotConnected.into()),
        }
    }
}

impl<W: Watched> AsyncRead for Socket<W> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        while let Self::Flowing(descriptor, pause) = this {
            if let Some(pause) = pause {
                ready!(pause.as_mut().poll(context));
            }
            match retry_on_intr(|| read(&*descriptor, buffer.initialize_unfilled())) {
                Err(Errno::AGAIN) if pause.is_some() => break,
                Err(Errno::AGAIN) => *pause = Some(Box::pin(sleep(GATHERING))),
                count => {
                    *pause = None;
                    buffer.advance(count?);
                    return Poll::Ready(Ok(()));
                }
            }
        }
        ready!(this.watched()?.poll_read(context, buffer))?;
        if let Self::Watched(stream) = std::mem::replace(this, Self::Lost) {
            *this = Self::Flowing(stream.unwatch()?, None);
        }
        Poll::Ready(Ok(()))
    }
}

impl<W: Watched> AsyncWrite for Socket<W> {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.get_mut().watched()?.poll_write(context, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut().watched()?.poll_shutdown(context)
    }
}

impl Watched for UnixStream {
    fn watch(descriptor: OwnedFd) -> io::Result<Self> {
        Self::from_std(descriptor.into())
    }

    fn unwatch(self) -> io::Result<OwnedFd> {
        self.into_std().map(Into::into)
    }
}

impl Watched for TcpStream {
    fn watch(descriptor: OwnedFd) -> io::Result<Self> {
        Self::from_std(descriptor.into())
    }

    fn unwatch(self) -> io::Result<OwnedFd> {
        self.into_std().map(Into::into)
    }
}
