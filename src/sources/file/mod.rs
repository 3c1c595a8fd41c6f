//! The `file` source: a [`Follower`](vector_gcp_tail::Follower) that one thread, the [`reader`],
//! drives by this machine's clock. Its [`state`] outlives a reload.

mod chunks;
mod config;
mod reader;
mod state;

use std::{path::PathBuf, sync::Arc};

use config::{FileConfig, Setup};
use futures::{FutureExt, StreamExt, future::join, stream};
use reader::Reader;
use state::State;
use tokio::{sync::mpsc, task::spawn_blocking};
use tokio_util::sync::CancellationToken;
use vector_gcp_component::{
    BoxError, ComponentType, Context, Options, Output, Role, Source, Task, data_dir,
};
use vector_gcp_config::Diagnostic;
use vector_gcp_event::Sender;
use vector_gcp_source::Relay;

const NAME: &str = "file";

pub const TYPE: ComponentType = ComponentType {
    name: NAME,
    summary: "Follows log files through rotation, and resumes after the last line that was delivered.",
    example: "include = [\"/var/log/app/*.log\"]",
    schemas: |generator| vec![generator.subschema_for::<FileConfig>()],
    load,
};

struct FileSource(Arc<Setup>);

fn load(options: &mut Options<'_>) -> Result<Role, Diagnostic> {
    Ok(Role::Source(Box::new(FileSource(Arc::new(Setup::load(options)?)))))
}

impl Source for FileSource {
    fn start(&self, context: Context, output: Output) -> Result<Task, BoxError> {
        let (setup, resources) = (&self.0, &context.host.resources);
        let directory = data_dir::claim(resources, &setup.data_dir, context.meter.id())?;
        let state =
            resources.shared(directory.canonicalize()?, || State::load(&directory, setup))?;
        let relay = Relay::new(&context, output, Sender::Stops);
        let packer = chunks::Packer::new(NAME, setup, &context, &state);
        let reader = Reader::new(setup, &state, packer.clone(), context);
        Ok(async move {
            let (sender, mut receiver) = mpsc::channel(1);
            let span = tracing::Span::current();
            let reading = spawn_blocking(move || span.in_scope(|| reader.run(&sender)));
            let done = CancellationToken::new();
            let relaying = async {
                let _done = done.drop_guard_ref();
                let turns = stream::poll_fn(move |context| receiver.poll_recv(context));
                let relayed = relay.run(turns.flat_map(stream::iter).map(Ok)).await;
                reading.await?;
                relayed
            };
            let (relayed, saved) = join(relaying, state.keep(&done)).await;
            relayed?;
            packer.finish();
            Ok(saved?)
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
