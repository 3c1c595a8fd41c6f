//! The handle to an open store, and the task that runs its jobs.

use std::{
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use bytes::Bytes;
use futures::{FutureExt, Stream, StreamExt, TryStreamExt, future::BoxFuture, stream};
use tokio::{
    sync::Notify,
    time::{Instant, sleep_until, timeout},
};
use vector_gcp_sink::Kept;

use crate::{
    Address, Disk, Fate, Held, HoldError, Recovery, Selection, Settings, Totals, entry,
    holder::{Holder, Job},
    meter::Meter,
};

/// About how much of a listing is in memory at once.
const PAGE_BYTES: u64 = 1 << 20;

/// Sends held records again.
pub trait Outlet: Send + Sync + 'static {
    /// Makes a brief attempt, and returns the fate of each record in order. None may be delivered
    /// after an earlier one of its key that is not settled.
    fn send(&self, held: Vec<Held>) -> impl Future<Output = Vec<Fate>> + Send;
}

type Entries = Result<Vec<Option<Bytes>>, HoldError>;
type Read = dyn Fn(Vec<(u64, usize)>) -> BoxFuture<'static, Entries> + Send + Sync;

/// An open store. Clones share it.
#[derive(Clone)]
pub struct Hold(Arc<Shared>);

struct Shared {
    sink_type: &'static str,
    /// `None` once the store has stopped.
    holder: Mutex<Option<Holder>>,
    work: Notify,
    stop: Notify,
    read: Box<Read>,
}

impl Hold {
    /// The store on `disk`, and the task that runs it until it is [closed](Self::close).
    pub fn start<D: Disk, O: Outlet>(
        settings: Settings,
        (disk, recovery): (D, Recovery),
        outlet: O,
    ) -> (Self, impl Future<Output = Result<(), HoldError>> + Send + use<D, O>) {
        let Settings { sink_type, max_size, telemetry, .. } = settings;
        let holder = Holder::new(sink_type, max_size, recovery, disk.end(), Instant::now());
        let disk = Arc::new(disk);
        let reader = Arc::clone(&disk);
        let hold = Self(Arc::new(Shared {
            sink_type,
            holder: Mutex::new(Some(holder)),
            work: Notify::new(),
            stop: Notify::new(),
            read: Box::new(move |places| {
                let disk = Arc::clone(&reader);
                async move { disk.read(places).await }.boxed()
            }),
        }));
        let running = Running(hold.clone());
        let task = async move {
            let result = running.0.drive(&*disk, &outlet, Meter::new(telemetry)).await;
            drop(running);
            disk.close().await;
            result
        };
        (hold, task)
    }

    /// Waits for room, and stores the records. There must be between 1 and 65,535.
    pub fn keep(&self, held: Held) -> impl Future<Output = Result<Kept, HoldError>> + Send + use<> {
        let kept = self.update(|holder| holder.offer(held));
        async move { kept?.await.map_err(|_| HoldError::Stopped) }
    }

    /// Whether it has records that those for `address` must not overtake, as a stopped store may.
    pub fn holds(&self, address: impl FnOnce() -> Address) -> bool {
        self.lock().as_ref().is_none_or(|holder| !holder.is_empty() && holder.holds(&address()))
    }

    /// What it holds, and what has passed through it.
    pub fn totals(&self) -> Result<Totals, HoldError> {
        self.lock().as_ref().map(Holder::totals).ok_or(HoldError::Stopped)
    }

    /// The entries that have any of these records, oldest first, each with its first record's id.
    pub fn list(
        &self,
        selection: &Selection,
    ) -> Result<impl Stream<Item = Result<(u64, Held), HoldError>> + Send + use<>, HoldError> {
        let (slots, pin) = self.update(|holder| {
            let slots = holder.select(selection);
            let offset = slots.iter().map(|slot| slot.offset).min().unwrap_or(u64::MAX);
            holder.pin(offset);
            (slots.into_iter(), Pin { hold: self.clone(), offset })
        })?;
        let pages = stream::try_unfold((slots, pin), async |(mut slots, pin)| {
            let (mut page, mut bytes) = (Vec::new(), 0);
            while let Some(slot) = (bytes < PAGE_BYTES).then(|| slots.next()).flatten() {
                bytes += slot.size();
                page.push(slot);
            }
            let Shared { read, sink_type, .. } = &*pin.hold.0;
            let entries =
                read(page.iter().map(|it| (it.offset, it.len as usize)).collect()).await?;
            let found = Vec::from_iter(page.iter().zip(entries).filter_map(|(slot, entry)| {
                Some(entry::decode(sink_type, entry?).map(|held| (slot.id, held)))
            }));
            Ok::<_, HoldError>((!page.is_empty()).then(|| (stream::iter(found), (slots, pin))))
        });
        Ok(pages.try_flatten())
    }

    /// Tries these records at fault again, and every failing destination. Resolves when all that
    /// can go has gone.
    pub async fn retry(&self, selection: &Selection) -> Result<(), HoldError> {
        self.update(|holder| holder.retry(selection, Instant::now()))?;
        self.idle().await
    }

    /// Gives up these records, and returns how many there were. Those behind them go on.
    pub async fn discard(&self, selection: Selection) -> Result<u64, HoldError> {
        self.update(|holder| holder.discard(selection))?.await.map_err(|_| HoldError::Stopped)
    }

    /// Resolves when all that can go now has gone, and the disk says so.
    pub async fn idle(&self) -> Result<(), HoldError> {
        self.update(Holder::idle)?.await.map_err(|_| HoldError::Stopped)
    }

    /// Sends nothing more, and goes on storing.
    pub fn pause(&self) {
        self.update(|holder| holder.is_paused = true).ok();
    }

    /// Pauses, gives what is under way `grace` to end, and ends the task.
    pub async fn close(&self, grace: Duration) {
        self.pause();
        timeout(grace, self.idle()).await.ok();
        self.0.stop.notify_one();
    }

    async fn drive(
        &self,
        disk: &impl Disk,
        outlet: &impl Outlet,
        mut meter: Meter,
    ) -> Result<(), HoldError> {
        let (mut running, mut done) = (stream::FuturesUnordered::new(), None);
        loop {
            let (jobs, alarm) = {
                let (mut holder, now) = (self.lock(), Instant::now());
                let holder = holder.as_mut().ok_or(HoldError::Stopped)?;
                match done.take() {
                    Some(Done::Synced(entries)) => holder.on_synced(entries, now),
                    Some(Done::Read(round, entries)) => holder.on_read(round, entries, now)?,
                    Some(Done::Sent(round, fates)) => holder.on_sent(round, &fates, now),
                    Some(Done::Released) | None => {}
                }
                let jobs = holder.take_jobs(now);
                meter.update(holder.totals(), holder.is_full(), now);
                (jobs, holder.wake_at())
            };
            running.extend(jobs.into_iter().map(|job| run(job, disk, outlet)));
            tokio::select! {
                biased;
                Some(result) = running.next() => done = Some(result?),
                () = self.0.stop.notified() => return Ok(()),
                () = self.0.work.notified() => {}
                () = sleep_until(alarm.unwrap_or_else(Instant::now)), if alarm.is_some() => {}
            }
        }
    }

    fn update<R>(&self, change: impl FnOnce(&mut Holder) -> R) -> Result<R, HoldError> {
        let result = self.lock().as_mut().map(change).ok_or(HoldError::Stopped);
        self.0.work.notify_one();
        result
    }

    fn lock(&self) -> MutexGuard<'_, Option<Holder>> {
        self.0.holder.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Hold").field(&self.0.sink_type).finish()
    }
}

/// Owned by the task, so that nobody waits for ever once that has ended or been dropped.
struct Running(Hold);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.lock().take();
    }
}

/// Keeps the entries of a listing on the disk.
struct Pin {
    hold: Hold,
    offset: u64,
}

impl Drop for Pin {
    fn drop(&mut self) {
        self.hold.update(|holder| holder.unpin(self.offset)).ok();
    }
}

enum Done {
    Synced(usize),
    Read(u64, Vec<Option<Bytes>>),
    Sent(u64, Vec<Fate>),
    Released,
}

async fn run(job: Job, disk: &impl Disk, outlet: &impl Outlet) -> Result<Done, HoldError> {
    Ok(match job {
        Job::Append(entries) => Done::Synced(disk.append(entries).await?),
        Job::Read(round, places) => Done::Read(round, disk.read(places).await?),
        Job::Send(round, held) => Done::Sent(round, outlet.send(held).await),
        Job::ReleaseBefore(offset) => {
            disk.release_before(offset);
            Done::Released
        }
    })
}
