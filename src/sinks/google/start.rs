//! Starts a Google sink: its queue, its store and its disk buffer.

use std::sync::Arc;

use futures::FutureExt;
use vector_gcp_component::{BoxError, BufferConfig, BufferKind, Context, Input, RunKind, Started};

use super::{
    Api, config::OnFailure, deliver, disk::DiskBuffer, load::Rules, packing::Packer,
    reporter::Reporter, running::Running,
};
use crate::sinks::held::{Place, Store};

pub(super) fn start<A: Api>(
    context: Context,
    packer: Arc<Packer<A>>,
    on_failure: OnFailure,
    buffer: BufferConfig,
    place: &Place,
) -> Result<Started, BoxError> {
    let has_disk_buffer = buffer.kind == BufferKind::Disk;
    let disk = has_disk_buffer
        .then(|| DiskBuffer::claim(&context, &place.data_dir, buffer))
        .transpose()?;
    let is_wanted =
        on_failure != OnFailure::Fail && (has_disk_buffer || place.is_wanted(context.run));
    let store = Store::claim(&context, place, is_wanted)?;
    let rules =
        Rules { on_failure, place: place.clone(), has_store: store.is_some(), has_disk_buffer };
    if context.run == RunKind::Service {
        packer.writer.keep_running();
    }

    let (writer, packing) = (packer.writer.clone(), rules.clone());
    let (inlet, mut input) =
        Input::open(&context, Some(buffer), move |events, ack| packing.pack(&writer, &events, ack));
    let reporter = Reporter { id: context.meter.id().into(), destination_option: A::DESTINATION };
    let mut sink = Running { context, packer, reporter, rules, hold: None };
    let task = async move {
        input.wait_for_turn().await;
        let mut held = None;
        if let Some(mut store) = store {
            let settings = store.settings(A::TYPE, sink.packer.letters.router.fixed.is_some());
            let opened = store.open(&settings).await?;
            let (hold, task) =
                vector_gcp_hold::connect(settings, opened, sink.writer(), Arc::clone(&sink.packer));
            sink.hold = Some(hold.clone());
            held = Some((store, hold, task.boxed()));
        }
        let work = async {
            match disk {
                Some(disk) => disk.run(&sink, &mut input).await,
                None => deliver::run(&sink, &mut input).await,
            }
        };
        let undelivered = match held {
            Some((store, hold, task)) => {
                store.run_beside((&hold, task), sink.packer.letters.clone(), work).await?
            }
            None => work.await?,
        };
        // The successor's gauges must not be overwritten, so the writer stops before the turn ends.
        drop(sink);
        if !undelivered.is_empty() {
            input.hand_over(undelivered);
        }
        Ok(())
    };
    Ok(Started { inlet, task: task.boxed() })
}
