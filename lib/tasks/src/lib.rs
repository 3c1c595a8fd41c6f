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

mod builder;
mod creator;
mod options;
mod queue;
mod rules;
mod serializer;
mod sink;
mod task;
mod wire;

pub use builder::{BuildError, CloudTasksSinkBuilder};
pub use options::{RequestOptions, WriterOptions};
pub use queue::{Queue, QueueError};
pub use rules::TaskError;
pub use sink::CloudTasksSink;
pub use task::{
    AppEngineRouting, Headers, Method, OauthToken, OidcToken, Target, Task, TaskId, Token,
};
pub use vector_gcp_client::{ConnectionOptions, OpenError, ProjectId};
pub use vector_gcp_sink::{
    BoxError, Cause, Dataset, Failure, FailurePolicy, Health, Outcome, Receipt, RecordError,
    Recovery, Report, Seconds, SinkError, Totals, Writer, WriterSink,
};
