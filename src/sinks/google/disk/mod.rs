//! A Google sink with a disk buffer: one half encodes events and stores them, the other sends what
//! is stored. The source is acknowledged after the sync, and an entry is freed once it is settled.

mod entry;
pub mod orphans;
mod vector;

use std::{path::Path, sync::Arc, time::Duration};

use futures::{FutureExt, future::try_join};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use vector_gcp_buffer::{self as buffer, Item};
use vector_gcp_component::{
    BoxError, BufferConfig, BufferMeter, Context, Input, Meter, Parcel, Shutdown, Task, WhenFull,
    data_dir,
};
use vector_gcp_event::Event;
use vector_gcp_sink::{Sequence, Writer};

use super::{
    Api,
    deliver::{AbortOnDrop, Reporter, drain, next},
    load::Load,
};

/// At shutdown the backlog is sent for this long, and requests get as long again to be answered.
/// What is left is safe, and waits for the next start.
const PARTING: Duration = Duration::from_secs(3);

pub(super) struct DiskBuffer<A> {
    pub api: Arc<A>,
    pub writer: Writer<Event>,
    pub reporter: Reporter,
    pub config: BufferConfig,
    pub meter: Meter,
    pub shutdown: Shutdown,
}

/// Where the sinks' buffers are within `data_dir`.
const BUFFERS: &str = "buffer/gcp";

impl<A: Api> DiskBuffer<A> {
    pub fn start(
        self,
        context: &Context,
        data_dir: &Path,
        mut input: Input<Load>,
    ) -> Result<Task, BoxError> {
        vector::refuse_undrained(data_dir, self.meter.id())?;
        let resources = &context.host.resources;
        let directory =
            data_dir::claim(resources, data_dir, Path::new(BUFFERS).join(self.meter.id()))?;
        let max_size = self.config.max_size.map_or(0, |size| size.get() as u64);
        let mut turn = resources.turn(&directory);
        let opened = turn.has_come().then(|| buffer::open(&directory, max_size)).transpose()?;
        Ok(async move {
            turn.wait().await;
            input.wait_for_turn().await;
            let (disk, mut backlog) =
                opened.map_or_else(|| buffer::open(&directory, max_size), Ok)?;
            let gauges = BufferMeter::new(&self.meter, self.config);
            gauges.holds(backlog.usage().records, backlog.usage().bytes);
            let _stop = AbortOnDrop(self.writer.clone());
            let all_stored = CancellationToken::new();
            let store = async {
                let _when_done = all_stored.drop_guard_ref();
                self.store(input, disk, &gauges).await
            };
            let result = try_join(store, self.forward(&mut backlog, &all_stored, &gauges)).await;
            if let records @ 1.. = backlog.usage().records {
                tracing::warn!(
                    "{records} events stay in the disk buffer {} until the next start",
                    directory.display()
                );
            }
            backlog.close().await;
            result.map(drop)
        }
        .boxed())
    }

    async fn store(
        &self,
        mut input: Input<Load>,
        mut disk: buffer::Writer,
        gauges: &BufferMeter,
    ) -> Result<(), BoxError> {
        let mut syncs = JoinSet::new();
        while let Some(parcel) = next(&self.writer, &mut syncs, input.recv()).await? {
            let Parcel { load: Load { encoded, positions }, ack, .. } = parcel;
            let mut synced = Vec::new();
            for (entry, records) in entry::write(A::TYPE, encoded.records()) {
                if self.config.when_full == WhenFull::DropNewest && !disk.has_room(entry.len()) {
                    gauges.dropped(records as usize, entry.len());
                } else {
                    let bytes = entry.len();
                    synced.push(disk.append(entry, records).await?);
                    gauges.entered(records as usize, bytes);
                }
            }
            let (report, reporter) =
                (self.writer.settle_exceptions(encoded).await?, self.reporter.clone());
            syncs.spawn(async move {
                for sync in synced {
                    sync.await?;
                }
                reporter.settle(&positions, ack, &report);
                Ok(())
            });
        }
        drain(&mut syncs).await
    }

    async fn forward(
        &self,
        backlog: &mut buffer::Reader,
        all_stored: &CancellationToken,
        gauges: &BufferMeter,
    ) -> Result<(), BoxError> {
        let parting = || self.shutdown.begun().then(|()| tokio::time::sleep(PARTING));
        let mut receipts = JoinSet::new();
        let result = tokio::select! {
            result = self.submit_backlog(backlog, &mut receipts, gauges) => result,
            // Until then the other half may be waiting for the room that sending makes.
            () = all_stored.cancelled().then(|()| parting()) => Ok(()),
        };
        if result.is_err() {
            self.shutdown.stop_program();
        }
        self.writer.hurry();
        tokio::select! {
            drained = drain(&mut receipts) => result.and(drained),
            () = parting() => result,
        }
    }

    async fn submit_backlog(
        &self,
        backlog: &mut buffer::Reader,
        receipts: &mut JoinSet<Result<(), BoxError>>,
        gauges: &BufferMeter,
    ) -> Result<(), BoxError> {
        let sequence = Sequence::default();
        loop {
            let (bytes, records, lease) =
                match next(&self.writer, receipts, backlog.next()).await?? {
                    Some(Item::Entry { bytes, records, lease }) => (bytes, records, lease),
                    Some(Item::Damage(damage)) => {
                        tracing::error!("{damage}");
                        self.meter
                            .counter("buffer_errors_total", &[("buffer_id", self.meter.id())])
                            .increment(1);
                        self.meter.discard(damage.records as usize, false);
                        gauges.holds(backlog.usage().records, backlog.usage().bytes);
                        continue;
                    }
                    None => return Ok(()),
                };
            let stored = entry::read(A::TYPE, &bytes, |id| self.api.name(id).map(Into::into))?;
            let encoded =
                self.writer.restore(stored.iter().map(entry::Stored::as_record), &sequence);
            let (size, reporter, gauges) = (bytes.len(), self.reporter.clone(), gauges.clone());
            let receipt = self.writer.submit_encoded(encoded).await?;
            receipts.spawn(async move {
                if let Some(failure) = receipt.await?.first_failure() {
                    let advice = reporter.advice(failure);
                    return Err(format!("an event in the disk buffer was not delivered, and stays there: {failure}. {advice}").into());
                }
                lease.release();
                gauges.left(records as usize, size);
                Ok(())
            });
        }
    }
}
