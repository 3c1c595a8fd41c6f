//! Turns records of any type into Google Cloud Tasks: at least once, or once for each task id.
//!
//! Describe a sink with [`CloudTasksSink::builder`], [`open`](CloudTasksSink::open) it, and
//! [`submit`](Writer::submit) records to the [`Writer`].
//!
//! ```no_run
//! use vector_gcp_tasks::{CloudTasksSink, Queue, Task};
//!
//! # async fn run() -> Result<(), Box<dyn std::error::Error>> {
//! let writer = CloudTasksSink::builder()
//!     .queue(Queue::new("my-project", "europe-west1", "invoices")?)
//!     .serializer(|order: &u64| Ok(Some(Task::http(format!("https://billing.example.com/orders/{order}")))))
//!     .task_id_extractor(|order| Ok(order.to_string()))
//!     .build()?
//!     .open()
//!     .await?;
//!
//! writer.submit([1001, 1002]).await?;
//! writer.flush().await?;
//! # Ok(())
//! # }
//! ```
//!
//! `submit` waits while the sink is full and returns a [`Receipt`], which gives each record's
//! [`Outcome`]. A record that is itself at fault fails alone, or goes to the
//! [`failed_task_handler`](CloudTasksSinkBuilder::failed_task_handler). An outage or refusal that
//! outlasts its budget in [`WriterOptions`] is a [`SinkError`], and nothing is dropped.
//!
//! # Where to go next
//!
//! | To | Use |
//! |---|---|
//! | Set a method, schedule or deadline | The fields of [`Task`] |
//! | Call Cloud Run or App Engine | [`Target`], [`Token`] |
//! | Choose a queue for each record | [`destination_resolver`](CloudTasksSinkBuilder::destination_resolver) |
//! | Outlast an outage of more than about 13 s | [`WriterOptions::recovery`] |
//! | Use other than application default credentials | [`ConnectionOptions`] |
//! | Forward a stream | [`Writer::into_sink`] |
//!
//! Queues must exist, and tasks keep no order. The sink runs on Tokio, logs through `tracing` and
//! counts through `metrics`. The crate's examples need no account:
//! `cargo run -p vector-gcp-tasks --example deduplicated`.

mod builder;
mod creator;
mod options;
mod queue;
mod rules;
mod serializer;
mod sink;
#[doc(hidden)]
pub mod stored;
mod task;
mod wire;

pub use builder::{BuildError, CloudTasksSinkBuilder};
pub use options::{RequestOptions, WriterOptions};
pub use queue::{Queue, QueueError};
pub use rules::TaskError;
pub use sink::{CloudTasksSink, MAX_TASK_BYTES};
pub use task::{
    AppEngineRouting, Headers, Method, OauthToken, OidcToken, Target, Task, TaskId, Token,
};
pub use vector_gcp_client::{
    ConnectionOptions, EmulatorEndpoint, Endpoint, OpenError, ProjectId, ProxyOptions, Secret,
    TlsOptions,
};
pub use vector_gcp_sink::{
    BoxError, Cause, Dataset, Destination, Failure, FailurePolicy, Finding, Health, Outcome,
    Receipt, RecordError, Recovery, Report, Seconds, SinkError, Totals, Writer, WriterSink,
};
