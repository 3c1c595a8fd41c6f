//! Submits batches to a writer, and settles each one's acknowledgement from its receipt.

use tokio::task::JoinSet;
use vector_gcp_component::{BoxError, Input, Parcel};
use vector_gcp_event::{Ack, Event, EventFailure, Fault, Position, Sender};
use vector_gcp_sink::{Cause, Failure, Outcome, Report, Writer};

use super::load::Load;

/// With more records than this in the sink, the network gets a turn before each further batch.
const BACKLOG: u64 = 2000;

/// Words failures for the source that they go back to.
#[derive(Clone)]
pub(super) struct Reporter {
    pub id: std::sync::Arc<str>,
    pub destination_option: &'static str,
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

    pub fn settle(&self, positions: &[Position], ack: Ack, report: &Report) {
        for (index, outcome) in report.exceptions() {
            let (fault, reason) = match outcome {
                Outcome::Failed(failure) => {
                    if ack.sender() == Sender::Told {
                        tracing::warn!("sink `{}` refused an event: {failure}", self.id);
                    }
                    let (problem, advice) = (failure.to_string(), self.advice(failure));
                    (fault(failure.cause), format!("{}. {advice}", problem.trim_end_matches('.')))
                }
                Outcome::Blocked(_) => (Fault::Blocked, Fault::Blocked.to_string()),
                _ => continue,
            };
            let reason = format!("sink `{}`: {reason}", self.id);
            ack.fail(EventFailure { position: positions[*index], fault, reason });
        }
        ack.settle();
    }
}

fn fault(cause: Cause) -> Fault {
    match cause {
        Cause::Unencodable => Fault::Unencodable,
        Cause::OverLimit => Fault::OverLimit,
        Cause::Rejected(_) => Fault::Rejected,
        Cause::Unroutable => Fault::Unroutable,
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
    mut input: Input<Load>,
    writer: Writer<Event>,
    reporter: Reporter,
) -> Result<(), BoxError> {
    let AbortOnDrop(writer) = &AbortOnDrop(writer);
    // Receipts are awaited apart, so that sources hear of them while this task waits for room.
    let mut receipts = JoinSet::new();
    while let Some(parcel) = next(writer, &mut receipts, input.recv()).await? {
        let (Parcel { load: Load { encoded, positions }, ack, .. }, reporter) =
            (parcel, reporter.clone());
        let receipt = writer.submit_encoded(encoded).await?;
        receipts.spawn(async move {
            reporter.settle(&positions, ack, &receipt.await?);
            Ok(())
        });
    }
    writer.hurry();
    drain(&mut receipts).await
}
