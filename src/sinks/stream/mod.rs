//! What the sinks that write byte streams share. Each is [`Streams`]: it names an event's stream
//! and appends to one.

mod config;
mod letters;
mod load;
mod streams;
mod writer;

use std::sync::Arc;

pub use config::{Format, StreamConfig};
use config::{OnFailure, Policy};
use futures::{FutureExt, StreamExt, TryFutureExt, future::BoxFuture};
use letters::Letters;
use load::Load;
pub use streams::{Streams, WriteError};
use vector_gcp_component::{
    BoxError, HeldEvents, Input, OpenSink, Options, Replay, Replies, Role, Sink, SinkContext,
    Started,
};
use vector_gcp_config::Diagnostic;
use vector_gcp_hold::Hold;
use writer::Writer;

use super::held::{self, Store};

struct StreamSink<S> {
    letters: Letters<S>,
    policy: Policy,
}

/// Reads the shared options, and lets `own` read the rest.
pub fn load<S: Streams>(
    options: &mut Options<'_>,
    own: impl FnOnce(&mut Options<'_>, Format) -> Result<S, Diagnostic>,
) -> Result<Role, Diagnostic> {
    let (format, policy, seal) = config::load(options)?;
    let letters = Letters::new(Arc::new(own(options, format)?), seal);
    Ok(Role::Sink(Box::new(StreamSink { letters, policy })))
}

impl<S: Streams> Sink for StreamSink<S> {
    fn open(&self, given: SinkContext) -> BoxFuture<'_, Result<OpenSink, BoxError>> {
        let (letters, policy) = (self.letters.of(given.context.meter.id()), self.policy.clone());
        OpenSink::ready(|| start(letters, policy, given))
    }

    fn open_replay(&self) -> Option<BoxFuture<'_, Result<Box<dyn Replay>, BoxError>>> {
        Some(std::future::ready(Ok(Box::new(self.letters.of("")) as _)).boxed())
    }

    fn held(&self) -> Option<&dyn HeldEvents> {
        Some(self)
    }
}

impl<S: Streams> HeldEvents for StreamSink<S> {
    fn run<'a>(&'a self, id: &'a str, command: &'a str) -> Replies<'a> {
        let run = async move {
            let (command, letters) = (serde_json::from_str(command)?, self.letters.of(id));
            let mut store = Store::alone(&self.policy.place, id)?;
            let settings = store.settings(S::TYPE, true);
            let opened = store.open(&settings).await?;
            let (hold, task) = if let held::Command::Retry(_) = command {
                let (hold, task) = Hold::start(settings, opened, letters.clone());
                (hold, task.boxed())
            } else {
                held::start_paused(settings, opened)
            };
            Ok(store.run_once(hold, task, command, Arc::new(letters)))
        };
        run.try_flatten_stream().boxed()
    }
}

fn start<S: Streams>(
    letters: Letters<S>,
    policy: Policy,
    SinkContext { context, buffer, .. }: SinkContext,
) -> Result<Started, BoxError> {
    let is_wanted = policy.on_failure != OnFailure::Fail && policy.place.is_wanted(context.run);
    let store = Store::claim(&context, &policy.place, is_wanted)?;
    let streams = Arc::clone(&letters.streams);
    let (inlet, mut input) =
        Input::open(&context, Some(buffer), move |events, _| Load::pack(&*streams, events));
    let task = async move {
        input.wait_for_turn().await;
        let mut writer = Writer::new(context, letters.clone(), policy);
        let unwritten = match store {
            None => writer.run(&mut input).await?,
            Some(mut store) => {
                let settings = store.settings(S::TYPE, true);
                let opened = store.open(&settings).await?;
                let (hold, task) = Hold::start(settings, opened, letters.clone());
                writer.hold = Some(hold.clone());
                let work = writer.run(&mut input);
                store.run_beside((&hold, task.boxed()), Arc::new(letters), work).await?
            }
        };
        if !unwritten.is_empty() {
            input.hand_over(unwritten);
        }
        Ok(())
    };
    Ok(Started { inlet, task: task.boxed() })
}
