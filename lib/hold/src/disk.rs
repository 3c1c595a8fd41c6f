//! Where entries are kept.

use std::{collections::VecDeque, path::Path, sync::Arc};

use bytes::Bytes;
use futures::{FutureExt, StreamExt, stream::FuturesOrdered};
use tokio::{sync::Mutex, task::spawn_blocking};
use vector_gcp_buffer::{self as buffer, Damage, Found, Log, Usage};

use crate::{HoldError, Recovery, Settings};

/// A log of entries. Each begins [`Log::stored_len`] of its length after the one before.
pub trait Disk: Send + Sync + 'static {
    /// The offset of the next entry, and how many records were ever appended.
    fn end(&self) -> (u64, u64);

    /// Queues entries, each with its number of records. Resolves once the oldest queued entry is
    /// synced, to how many are: on a full disk, the rest may need the room that those take.
    fn append(
        &self,
        entries: Vec<(Bytes, u32)>,
    ) -> impl Future<Output = Result<usize, HoldError>> + Send;

    /// The entries that have these offsets and lengths; `None` for one that is lost.
    fn read(
        &self,
        places: Vec<(u64, usize)>,
    ) -> impl Future<Output = Result<Vec<Option<Bytes>>, HoldError>> + Send;

    /// Lets the entries before `offset` be deleted.
    fn release_before(&self, offset: u64);

    /// Saves what was released, and lets another open the log.
    fn close(&self) -> impl Future<Output = ()> + Send;
}

/// The [`Disk`] that is a directory.
#[derive(Debug)]
pub struct Files {
    appender: Mutex<Option<Appender>>,
    log: Arc<Log>,
}

#[derive(Debug)]
struct Appender {
    writer: buffer::Writer,
    unwritten: VecDeque<(Bytes, u32)>,
    syncs: FuturesOrdered<buffer::Synced>,
}

impl Files {
    /// Opens and locks the store in `directory`, and reads all of it. This blocks.
    pub fn open(directory: &Path, settings: &Settings) -> Result<(Self, Recovery), HoldError> {
        let (writer, log) = buffer::open_log(directory, settings.max_size)?;
        let mut recovery = Recovery::new(settings);
        scan(&log, &mut recovery, |damage| {
            tracing::error!("held events: {damage}");
        })?;
        let appender =
            Appender { writer, unwritten: VecDeque::new(), syncs: FuturesOrdered::new() };
        Ok((Self { appender: Mutex::new(Some(appender)), log: Arc::new(log) }, recovery))
    }
}

/// What the store in `directory` holds. This takes no lock and changes nothing, and it blocks.
pub fn survey(directory: &Path) -> Result<Usage, HoldError> {
    let mut recovery = Recovery::of_any_sink();
    if directory.is_dir() {
        scan(&buffer::inspect(directory)?, &mut recovery, |_| {})?;
    }
    Ok(recovery.finish().0.iter().fold(Usage::default(), |sum, (_, slot)| Usage {
        bytes: sum.bytes + slot.size(),
        records: sum.records + u64::from(slot.records),
    }))
}

fn scan(log: &Log, recovery: &mut Recovery, report: impl Fn(&Damage)) -> Result<(), HoldError> {
    log.scan(|found| match found {
        Found::Entry { offset, bytes } => recovery.visit(offset, bytes),
        Found::Damage(damage) => {
            report(&damage);
            recovery.lost += damage.records;
            Ok(())
        }
    })
}

impl Disk for Files {
    fn end(&self) -> (u64, u64) {
        self.log.end()
    }

    async fn append(&self, entries: Vec<(Bytes, u32)>) -> Result<usize, HoldError> {
        let mut appender = self.appender.lock().await;
        let Appender { writer, unwritten, syncs } = appender.as_mut().ok_or(HoldError::Stopped)?;
        unwritten.extend(entries);
        loop {
            let (entry, records) = unwritten.front().cloned().unwrap_or_default();
            tokio::select! {
                biased;
                sync = writer.append(entry, records), if !unwritten.is_empty() => {
                    syncs.push_back(sync?);
                    unwritten.pop_front();
                }
                Some(first) = syncs.next() => {
                    let others = std::iter::from_fn(|| syncs.next().now_or_never().flatten());
                    let synced: Result<Vec<()>, _> = [first].into_iter().chain(others).collect();
                    return Ok(synced?.len());
                }
                else => return Ok(0),
            }
        }
    }

    async fn read(&self, places: Vec<(u64, usize)>) -> Result<Vec<Option<Bytes>>, HoldError> {
        let log = Arc::clone(&self.log);
        let read = move |(offset, len)| match log.read(offset, len)? {
            Found::Entry { bytes, .. } => Ok(Ok(bytes)),
            Found::Damage(damage) => Ok(Err(damage)),
        };
        let all =
            spawn_blocking(|| places.into_iter().map(read).collect::<Result<Vec<_>, HoldError>>());
        let found = all.await.map_err(|_| HoldError::Stopped)??;
        if let Some(Damage { file, offset, .. }) = found.iter().find_map(|it| it.as_ref().err()) {
            tracing::error!("held events: damage in {} at offset {offset}", file.display());
        }
        Ok(found.into_iter().map(Result::ok).collect())
    }

    fn release_before(&self, offset: u64) {
        self.log.release_before(offset);
    }

    async fn close(&self) {
        self.appender.lock().await.take();
        self.log.close().await;
    }
}
