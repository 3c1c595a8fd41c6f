//! Takes frames from standard input, through reloads and up to a stop.

use std::{convert::Infallible, io, time::Duration};

use bytes::BytesMut;
use rustix::stdio::stdin;
use tokio::{
    sync::{Mutex, OwnedMutexGuard},
    task::JoinHandle,
};
use vector_gcp_codec::decode::{Framer, Frames};
use vector_gcp_component::{BoxError, Context, Shutdown};

const READ_BYTES: usize = 256 << 10;

/// At a stop, a writer that sends nothing for this long has ended its last frame.
const IDLE: Duration = Duration::from_millis(100);

/// The reads that a stop allows for an unfinished frame: two take what a pipe holds, and the third
/// shows whether more is coming.
const LAST_READS: u8 = 3;

/// What has been taken from standard input but is not a frame yet. The process keeps it, since a
/// read cannot be called off.
#[derive(Default)]
struct Unread {
    buffer: BytesMut,
    /// A read into the room behind the buffer, so that the two are joined without a copy.
    reading: Option<JoinHandle<io::Result<BytesMut>>>,
    /// The last source's, which knows the line number.
    framer: Option<Framer>,
}

pub(super) struct Input {
    unread: OwnedMutexGuard<Unread>,
    framer: Framer,
    shutdown: Shutdown,
    at_end: bool,
    reads_since_stop: u8,
}

impl Input {
    pub async fn open(mut framer: Framer, context: Context) -> Self {
        // Fewer, larger reads. This fails harmlessly if the input is not a pipe.
        #[cfg(target_os = "linux")]
        rustix::pipe::fcntl_setpipe_size(stdin(), READ_BYTES).ok();
        let first = || Ok::<_, Infallible>(Mutex::<Unread>::default());
        let Ok(unread) = context.host.resources.lasting("", first);
        let unread = unread.lock_owned().await;
        unread.framer.iter().for_each(|earlier| framer.take_over(earlier));
        Self { unread, framer, shutdown: context.shutdown, at_end: false, reads_since_stop: 0 }
    }

    /// After `None`, the rest is a successor's, or else the log says where reading stopped.
    pub async fn next(&mut self) -> Result<Option<Frames>, BoxError> {
        loop {
            let Unread { buffer, reading, .. } = &mut *self.unread;
            if let Some(frames) = self.framer.split(buffer, self.at_end)? {
                return Ok(Some(frames));
            }
            let is_stopping = self.shutdown.has_begun();
            let is_spent = buffer.is_empty() || self.reads_since_stop == LAST_READS;
            if self.at_end {
                self.framer.finish(buffer)?;
            }
            if self.at_end || self.shutdown.is_replaced() {
                return Ok(None);
            }
            if is_stopping && reading.is_none() && is_spent {
                self.report_stop();
                return Ok(None);
            }
            tokio::select! {
                biased;
                read = reading.get_or_insert_with(|| read_behind(buffer)) => {
                    *reading = None;
                    let read = read??;
                    self.at_end = read.is_empty();
                    self.reads_since_stop += u8::from(is_stopping);
                    buffer.unsplit(read);
                }
                () = self.shutdown.begun(), if !is_stopping => {}
                // If bytes are waiting, it is the read that is slow and not the writer.
                () = tokio::time::sleep(IDLE), if is_stopping => {
                    self.at_end = rustix::io::ioctl_fionread(stdin()).unwrap_or(0) == 0;
                }
            }
        }
    }

    fn report_stop(&self) {
        let place = match self.framer.ended() {
            Some(lines) => format!("after line {lines}"),
            None => "in a line that is over the limit".into(),
        };
        match self.unread.buffer.len() {
            0 => tracing::info!("stopped reading standard input {place}"),
            bytes => tracing::warn!(
                "stopped reading standard input {place}; {bytes} bytes of an unfinished line were not sent"
            ),
        }
    }
}

impl Drop for Input {
    fn drop(&mut self) {
        self.unread.framer = Some(self.framer.clone());
    }
}

fn read_behind(buffer: &mut BytesMut) -> JoinHandle<io::Result<BytesMut>> {
    // Short reads share one allocation, so that a trickle of lines does not pin a large one each.
    if buffer.capacity() - buffer.len() < READ_BYTES / 8 {
        buffer.reserve(READ_BYTES);
    }
    let mut room = buffer.split_off(buffer.len());
    tokio::task::spawn_blocking(move || {
        room.resize(room.capacity().min(READ_BYTES), 0);
        let count = rustix::io::retry_on_intr(|| rustix::io::read(stdin(), &mut room[..]))?;
        room.truncate(count);
        Ok(room)
    })
}
