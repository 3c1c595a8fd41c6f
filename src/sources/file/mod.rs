//! The `file` source.
//!
//! One thread, the [`reader`], finds files ([`discovery`]), follows each as a [`tail`] and cuts
//! what it reads into [`lines`]. The relay sends them on, and its verdicts move the
//! [`checkpoint`]s, which are saved in the background.

mod checkpoint;
mod config;
mod content;
mod discovery;
mod lines;
mod mark;
mod parcels;
mod queues;
mod reader;
mod tail;
#[cfg(test)]
mod tests;

use std::{path::PathBuf, sync::Arc};

use checkpoint::{Ledger, Store};
use config::{FileConfig, Settings};
use futures::{FutureExt, StreamExt, future::join};
use reader::Reader;
use tokio::{sync::mpsc, task::spawn_blocking};
use tokio_util::sync::CancellationToken;
use vector_gcp_component::{
    BoxError, ComponentType, Context, Options, Output, Role, Source, Task, data_dir,
};
use vector_gcp_config::Diagnostic;
use vector_gcp_event::Sender;
use vector_gcp_source::{BadLines, Relay};

pub const TYPE: ComponentType = ComponentType {
    name: "file",
    summary: "Follows log files through rotation, and resumes after the last line that was delivered.",
    example: "include = [\"/var/log/app/*.log\"]",
    schemas: |generator| vec![generator.subschema_for::<FileConfig>()],
    load,
};

struct FileSource(Arc<Settings>);

fn load(options: &mut Options<'_>) -> Result<Role, Diagnostic> {
    Ok(Role::Source(Box::new(FileSource(Arc::new(Settings::load(options)?)))))
}

impl Source for FileSource {
    fn start(&self, context: Context, output: Output) -> Result<Task, BoxError> {
        let (relay, bad_lines) =
            (Relay::new(&context, output, Sender::Stops), BadLines::new(&context));
        let Context { host, shutdown, meter, .. } = context;
        let store = Store::new(data_dir::claim(&host.resources, &self.0.data_dir, meter.id())?);
        let past = store.load(self.0.config.ignore_checkpoints)?;
        let ledger = Arc::new(Ledger::default());
        let since = past.since;
        let reader =
            Reader::new(Arc::clone(&self.0), past, Arc::clone(&ledger), meter, bad_lines.clone());
        Ok(async move {
            let (sender, mut receiver) = mpsc::channel(1);
            let (span, stop) = (tracing::Span::current(), shutdown.clone());
            let reading = spawn_blocking(move || span.in_scope(|| reader.run(&sender, &stop)));
            let done = CancellationToken::new();
            let relaying = async {
                let _done = done.drop_guard_ref();
                let parcels = futures::stream::poll_fn(move |context| receiver.poll_recv(context));
                let relayed = relay.run(parcels.map(|parcel| Ok(parcel.into()))).await;
                let reader = reading.await?;
                spawn_blocking(|| reader.close()).await?;
                relayed
            };
            let (relayed, saved) = join(relaying, store.keep(&ledger, since, &done)).await;
            relayed.and(saved).map(|()| bad_lines.finish())
        }
        .boxed())
    }

    fn needs_descriptors(&self) -> bool {
        true
    }

    fn data_dir(&self) -> Option<PathBuf> {
        Some(self.0.data_dir.clone())
    }
}
