//! Where entries are kept.

use std::{path::Path, sync::Arc};

use bytes::Bytes;
use futures::future::try_join_all;
use tokio::{sync::Mutex, task::spawn_blocking};
use vector_gcp_buffer::{self as buffer, Damage, Found, Log, Usage};

use crate::{HoldError, Recovery, Settings};

/// A log of entries. Each begins [`Log::stored_len`] of its length after the one before.
pub trait Disk: Send + Sync + 'static {
    /// The offset of the next entry, and how many records were ever appended.
    fn end(&self) -> (u64, u64);

    /// Appends entries, each with its number of records, and resolves once all are synced.
    fn append(
        &self,
        entries: Vec<(Bytes, u32)>,
    ) -> impl Future<Output = Result<(), HoldError>> + Send;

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
    writer: Mutex<Option<buffer::Writer>>,
    log: Arc<Log>,
}

impl Files {
    /// Opens and locks the store in `directory`, and reads all of it. This blocks.
    pub fn open(directory: &Path, settings: &Settings) -> Result<(Self, Recovery), HoldError> {
        let (writer, log) = buffer::open_log(directory, settings.max_size)?;
        let mut recovery = Recovery::new(settings);
        scan(&log, &mut recovery, |damage| {
            tracing::error!("held events: {damage}");
        })?;
        Ok((Self { writer: Mutex::new(Some(writer)), log: Arc::new(log) }, recovery))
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

    async fn append(&self, entries: Vec<(Bytes, u32)>) -> Result<(), HoldError> {
        let mut writer = self.writer.lock().await;
        let writer = writer.as_mut().ok_or(HoldError::Stopped)?;
        let mut syncs = Vec::with_capacity(entries.len());
        for (entry, records) in entries {
            syncs.push(writer.append(entry, records).await?);
        }
        try_join_all(syncs).await?;
        Ok(())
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
        self.writer.lock().await.take();
        self.log.close().await;
    }
}
