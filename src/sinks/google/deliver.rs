//! Submits batches to a writer, and settles each one's acknowledgement from its receipt.

use tokio::task::JoinSet;
use vector_gcp_event::{Ack, Batch, Event, EventFailure, Position, Sender};
use vector_gcp_sink::{Cause, Failure, Outcome, Report, Writer};

use crate::{component::BoxError, topology::Input};

/// With more records than this in the sink, the network gets a turn before each further batch.
const BACKLOG: u64 = 2000;

/// Words failures for the source that they go back to.
#[derive(Clone)]
pub(super) struct Reporter {
    pub id: std::sync::Arc<str>,
    pub destination_option: &'static str,
}

/// A batch whose events have been encoded and let go.
pub(super) struct Pending {
    positions: Vec<Position>,
    pub ack: Ack,
}

impl From<Batch> for Pending {
    fn from(Batch { events, ack }: Batch) -> Self {
        Self { positions: events.iter().map(Event::position).collect(), ack }
    }
}

impl Reporter {
    /// The option that lets a stream go on past this failure.
    pub fn advice(&self, failure: &Failure) -> String {
        match failure.cause {
            Cause::Unroutable => {
                format!("To go on past such events, set `fallback_{}`", self.destination_option)
            }
            _ => {
                "To go on past such events, set `on_failure` to \"dead_letter\" or \"drop\"".into()
            }
        }
    }

    pub fn settle(&self, Pending { positions, ack }: Pending, report: &Report) {
        for (index, outcome) in report.exceptions() {
            let reason = match (outcome, ack.sender()) {
                (Outcome::Failed(failure), Sender::Told) => {
                    tracing::warn!("sink `{}` refused an event: {failure}", self.id);
                    format!("sink `{}`: {failure}", self.id)
                }
                (Outcome::Failed(failure), Sender::Stops) => {
                    format!(
                        "sink `{}`: {}. {}",
                        self.id,
                        failure.to_string().trim_end_matches('.'),
                        self.advice(failure)
                    )
                }
                (Outcome::Blocked(_), _) => format!(
                    "sink `{}`: not sent, because an earlier event with its ordering key failed",
                    self.id
                ),
                _ => continue,
            };
            ack.fail(EventFailure {
                position: positions[*index],
                reason,
                retryable: matches!(outcome, Outcome::Blocked(_)),
            });
        }
        ack.settle();
    }
}

/// Stops the writer with its task, which would otherwise go on retrying in the background.
pub(super) struct AbortOnDrop(pub Writer<Event>);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Waits for more work, unless one of `tasks` fails first.
pub(super) async fn next<T>(
    writer: &Writer<Event>,
    tasks: &mut JoinSet<Result<(), BoxError>>,
    work: impl Future<Output = T>,
) -> Result<T, BoxError> {
    // A fast source would otherwise starve the connection's task and keep the sink at its cap,
    // which doubles the memory in use and sends nothing sooner.
    if writer.totals().held > BACKLOG {
        tokio::task::yield_now().await;
    }
    let mut work = std::pin::pin!(work);
    loop {
        tokio::select! {
            biased;
            Some(ended) = tasks.join_next() => ended??,
            work = &mut work => return Ok(work),
        }
    }
}

/// Waits for every task, and returns the first error.
pub(super) async fn drain(tasks: &mut JoinSet<Result<(), BoxError>>) -> Result<(), BoxError> {
    while let Some(ended) = tasks.join_next().await {
        ended??;
    }
    Ok(())
}

pub(super) async fn run(
    mut input: Input,
    writer: Writer<Event>,
    reporter: Reporter,
) -> Result<(), BoxError> {
    let AbortOnDrop(writer) = &AbortOnDrop(writer);
    // Receipts are awaited apart, so that sources hear of them while this task waits for room.
    let mut receipts = JoinSet::new();
    while let Some(batch) = next(writer, &mut receipts, input.recv()).await? {
        let encoded = writer.encode(&batch.events, &batch.ack.sequence().state());
        let (pending, reporter) = (Pending::from(batch), reporter.clone());
        let receipt = writer.submit_encoded(encoded).await?;
        receipts.spawn(async move {
            reporter.settle(pending, &receipt.await?);
            Ok(())
        });
    }
    writer.hurry();
    drain(&mut receipts).await
}
