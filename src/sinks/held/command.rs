//! The `held` commands, which are the same whether or not the program runs.

use std::{ops::RangeInclusive, sync::Arc};

use chrono::DateTime;
use futures::{StreamExt, TryFutureExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use vector_gcp_component::{BoxError, Replies};
use vector_gcp_hold::{Held, Hold, Kind, Record, Selection};

/// No ranges stand for all.
pub type Ids = Vec<RangeInclusive<u64>>;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    /// Answered with [`Row`]s.
    List,
    /// Answered with dead letters.
    Show(Ids),
    /// Answered with a summary.
    Retry(Ids),
    /// Answered with how many events there were.
    Discard(Ids),
}

/// Events that were held together.
#[derive(Serialize, Deserialize)]
pub struct Row {
    pub ids: RangeInclusive<u64>,
    pub destination: String,
    pub key: String,
    pub waits_for: String,
    pub status: String,
    pub reason: String,
}

/// How a sink shows its held records.
pub trait Show: Send + Sync + 'static {
    /// A dead letter without secrets, to which the status, the reason and the time are then added.
    fn letter(&self, held: &Held, record: &Record) -> Result<Value, BoxError>;
}

/// The name under which a running sink offers the commands.
pub fn offer_name(id: &str) -> String {
    format!("held/{id}")
}

impl Command {
    pub(super) fn run(self, hold: Hold, show: Arc<dyn Show>) -> Replies<'static> {
        let replies = async move {
            Ok::<Replies<'_>, BoxError>(match self {
                Self::List => hold.list(&Selection::All)?.err_into().and_then(row).boxed(),
                Self::Show(ids) => {
                    let selection = select(ids);
                    let entries = hold.list(&selection)?.err_into::<BoxError>();
                    let letters =
                        move |(id, held)| stream::iter(letters(id, &held, &selection, &*show));
                    entries.map_ok(letters).try_flatten().boxed()
                }
                Self::Retry(ids) => stream::iter([retry(&hold, select(ids)).await]).boxed(),
                Self::Discard(ids) => {
                    let discarded = hold.discard(select(ids)).await?;
                    stream::iter([Ok(discarded.to_string())]).boxed()
                }
            })
        };
        replies.try_flatten_stream().boxed()
    }
}

fn select(ids: Ids) -> Selection {
    if ids.is_empty() { Selection::All } else { Selection::Ids(ids) }
}

async fn row((id, Held { address, why, records, .. }): (u64, Held)) -> Result<String, BoxError> {
    let waits_for = match why.kind {
        Kind::Fault => "an operator",
        Kind::Failing => "its destination",
        Kind::Behind => "an earlier event",
    };
    Ok(serde_json::to_string(&Row {
        ids: id..=id + records.len() as u64 - 1,
        destination: address.destination,
        key: address.key,
        waits_for: waits_for.into(),
        status: why.status,
        reason: why.reason,
    })?)
}

fn letters(
    first: u64,
    held: &Held,
    selection: &Selection,
    show: &dyn Show,
) -> Vec<Result<String, BoxError>> {
    let letter = |(id, record)| {
        let mut letter = show.letter(held, record)?;
        letter["held_id"] = json!(id);
        letter["status"] = json!(held.why.status);
        letter["reason"] = json!(held.why.reason);
        letter["timestamp"] = json!(DateTime::from_timestamp(held.since.try_into()?, 0));
        Ok(letter.to_string())
    };
    (first..).zip(&held.records).filter(|(id, _)| selection.contains(*id)).map(letter).collect()
}

async fn retry(hold: &Hold, selection: Selection) -> Result<String, BoxError> {
    let before = hold.totals()?.settled;
    hold.retry(&selection).await?;
    let after = hold.totals()?;
    let summary =
        format!("{} events went out, and {} are still held", after.settled - before, after.records);
    let is_done = std::pin::pin!(hold.list(&selection)?).try_next().await?.is_none();
    if is_done { Ok(summary) } else { Err(summary.into()) }
}
