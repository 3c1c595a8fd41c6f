//! A Google sink with a disk buffer: [`intake`] stores encoded events, and [`forward`] sends what
//! is stored. The source is acknowledged after the sync, and an entry is freed once it is settled.

mod entry;
mod forward;
mod intake;
pub mod orphans;
mod vector;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use forward::Forward;
use futures::future::try_join;
use intake::Intake;
use tokio_util::sync::CancellationToken;
use vector_gcp_buffer as buffer;
use vector_gcp_component::{BoxError, BufferConfig, BufferMeter, Context, Input, Turn, data_dir};
use vector_gcp_event::Ack;

use super::{Api, load::Load, running::Running};

/// Where the sinks' buffers are within `data_dir`.
const BUFFERS: &str = "buffer/gcp";
const SHORTAGE_RETRY: Duration = Duration::from_millis(250);

pub(super) struct DiskBuffer {
    config: BufferConfig,
    directory: PathBuf,
    turn: Turn,
    /// Unless a predecessor still has it, a buffer that cannot be opened refuses the start.
    opened: Option<(buffer::Writer, buffer::Reader)>,
}

impl DiskBuffer {
    pub fn claim(
        context: &Context,
        data_dir: &Path,
        config: BufferConfig,
    ) -> Result<Self, BoxError> {
        let (id, resources) = (context.meter.id(), &context.host.resources);
        vector::refuse_undrained(data_dir, id)?;
        let directory = data_dir::claim(resources, data_dir, Path::new(BUFFERS).join(id))?;
        let mut this = Self { config, turn: resources.turn(&directory), directory, opened: None };
        if this.turn.has_come() {
            this.opened = this.try_open()?;
        }
        Ok(this)
    }

    /// Returns what is left for a successor, in order.
    pub async fn run<A: Api>(
        mut self,
        sink: &Running<A>,
        input: &mut Input<Load<A>>,
    ) -> Result<Vec<(Load<A>, Ack)>, BoxError> {
        self.turn.wait().await;
        let (disk, mut backlog) = loop {
            match self.opened.take().map_or_else(|| self.try_open(), |opened| Ok(Some(opened)))? {
                Some(opened) => break opened,
                None => tokio::time::sleep(SHORTAGE_RETRY).await,
            }
        };
        let gauges = &BufferMeter::new(&sink.context.meter, self.config);
        gauges.holds(backlog.usage().records, backlog.usage().bytes);
        let all_stored = CancellationToken::new();
        let intake = async {
            let _when_done = all_stored.drop_guard_ref();
            Intake { sink, disk, gauges, when_full: self.config.when_full }.run(input).await
        };
        let forward = Forward { sink, directory: &self.directory, gauges };
        let result = try_join(intake, forward.run(&mut backlog, &all_stored)).await;
        let is_replaced = sink.context.shutdown.is_replaced();
        if let (records @ 1.., false) = (backlog.usage().records, is_replaced) {
            let directory = self.directory.display();
            tracing::warn!(
                "{records} events stay in the disk buffer {directory} until the next start"
            );
        }
        backlog.close().await;
        result.map(|(unstored, ())| unstored)
    }

    /// `None` while space or descriptors are short.
    fn try_open(&self) -> Result<Option<(buffer::Writer, buffer::Reader)>, BoxError> {
        match buffer::open(&self.directory, self.config.max_size.map_or(0, |it| it.get() as u64)) {
            Err(error) if error.is_shortage() => {
                tracing::warn!("{error}");
                Ok(None)
            }
            opened => Ok(Some(opened?)),
        }
    }
}
