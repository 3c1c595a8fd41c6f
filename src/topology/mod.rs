//! Connects a config's components with bounded channels and runs each as a task.
//!
//! Shutdown follows the graph: sources stop, and every other component ends when its input does.

mod api;
mod channel;
mod health;
mod output;
mod relay;
mod running;
mod shutdown;

use std::{net::SocketAddr, sync::Arc};

pub use channel::Input;
use futures::FutureExt;
pub use health::HealthCheck;
pub use output::Output;
pub use relay::{Line, Origin, Parcel, relay};
pub use running::Running;
pub use shutdown::Shutdown;
use snafu::{ResultExt, Snafu};
use tracing::{Instrument, Span};
use vector_gcp_event::Batch;

use crate::{
    component::{BoxError, OpenSink, Role, SinkContext, SourceContext, Task, Transform},
    config::{Component, Config},
    telemetry::Meter,
};

/// A component that could not start, or that stopped with an error.
#[derive(Debug, Snafu)]
#[snafu(display("{name}: {source}"))]
pub struct ComponentError {
    name: String,
    source: BoxError,
}

type Start<'a> = Box<dyn FnOnce() -> Result<Task, BoxError> + 'a>;

/// A pipeline whose sinks have their credentials, but which holds no port, file or lock yet.
pub struct Topology<'a> {
    starts: Vec<(&'a Component, Start<'a>)>,
    shutdown: Shutdown,
    api: Option<SocketAddr>,
    /// One for each sink that has a check and has not turned it off.
    pub health_checks: Vec<HealthCheck>,
}

impl<'a> Topology<'a> {
    pub async fn open(config: &'a Config) -> Result<Self, ComponentError> {
        let components = &config.components;
        let mut outputs: Vec<_> = components.iter().map(Output::all_of).collect();
        let mut inputs = Vec::new();
        for component in components {
            let (inlet, input) = channel::open(component);
            component
                .inputs
                .iter()
                .for_each(|port| outputs[port.component][port.index].connect(inlet.clone()));
            inputs.push(input);
        }

        let mut topology = Self {
            starts: Vec::new(),
            shutdown: Shutdown::default(),
            api: config.globals.api.address(),
            health_checks: Vec::new(),
        };
        for ((component, input), mut outputs) in components.iter().zip(inputs).zip(outputs) {
            let (meter, shutdown) = (component.meter(), topology.shutdown.clone());
            let start: Start<'a> = match &component.role {
                Role::Source(source) => {
                    let context = SourceContext {
                        output: outputs.pop().unwrap_or_default(),
                        shutdown,
                        meter,
                    };
                    Box::new(move || source.start(context))
                }
                Role::Transform(transform) => Box::new(move || {
                    Ok(run_transform(Arc::clone(transform), input, outputs, meter).boxed())
                }),
                Role::Sink(sink) => {
                    let context = SinkContext {
                        dead_letters: outputs.pop().unwrap_or_default(),
                        shutdown: shutdown.clone(),
                        meter,
                    };
                    let opened = sink.open(context).instrument(component.span()).await;
                    let OpenSink { health, start } =
                        opened.context(ComponentSnafu { name: component.name() })?;
                    topology.health_checks.extend(HealthCheck::of(component, config, health));
                    if component.sink.acknowledges() {
                        Box::new(move || start(input))
                    } else {
                        Box::new(move || relay::unacknowledged(input, start, shutdown))
                    }
                }
            };
            topology.starts.push((component, start));
        }
        Ok(topology)
    }

    /// Starts every component, or none.
    pub fn start(self) -> Result<Running, ComponentError> {
        let mut tasks = Vec::new();
        for (component, start) in self.starts {
            let task = component
                .span()
                .in_scope(start)
                .context(ComponentSnafu { name: component.name() })?;
            tasks.push((component.name(), task.instrument(component.span()).boxed()));
        }
        let api = api::start(self.api, &self.shutdown).context(ComponentSnafu { name: "`api`" })?;
        Ok(Running::spawn(tasks, api, self.shutdown))
    }
}

/// A transform passes on this many events at a time, so that their trees are still in the CPU's
/// cache when they are encoded and freed.
const SLICE: usize = 64;

async fn run_transform(
    transform: Arc<dyn Transform>,
    mut input: Input,
    outputs: Vec<Output>,
    meter: Meter,
) -> Result<(), BoxError> {
    while let Some(Batch { events, ack }) = input.recv().await {
        let mut rest = events.into_iter();
        while rest.len() > 0 {
            let mut results = vec![Vec::new(); outputs.len()];
            transform.apply(rest.by_ref().take(SLICE).collect(), &mut results, &meter);
            for (output, events) in outputs.iter().zip(results) {
                output.send(Batch { events, ack: ack.clone() }).await;
            }
        }
        ack.settle();
    }
    Ok(())
}

impl Component {
    /// How messages refer to it.
    pub fn name(&self) -> String {
        format!("{} `{}`", self.kind, self.id)
    }

    pub fn meter(&self) -> Meter {
        Meter::new(&self.id, self.kind, self.type_name)
    }

    fn span(&self) -> Span {
        tracing::error_span!("component", id = %self.id)
    }
}
