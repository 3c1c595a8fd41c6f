//! Submits batches to a writer, and settles each one's acknowledgement from its receipt.

use std::collections::BTreeMap;

use tokio::task::JoinSet;
use tracing::Instrument;
use vector_gcp_component::{BoxError, Input, Parcel};
use vector_gcp_event::Ack;

use super::{
    Api,
    load::{Load, Part},
    running::{Running, drain},
};

/// Returns what is left for a successor, in order.
pub(super) async fn run<A: Api>(
    sink: &Running<A>,
    input: &mut Input<Load<A>>,
) -> Result<Vec<(Load<A>, Ack)>, BoxError> {
    tokio::select! {
        undelivered = submit_all(sink, input) => undelivered,
        never = sink.give_way() => match never {},
    }
}

async fn submit_all<A: Api>(
    sink: &Running<A>,
    input: &mut Input<Load<A>>,
) -> Result<Vec<(Load<A>, Ack)>, BoxError> {
    // Receipts are awaited apart, so that sources hear of them while this task waits for room.
    let mut receipts = JoinSet::new();
    let mut undelivered = BTreeMap::new();
    let (mut number, mut has_stopped) = (0_u64, false);
    while let Some(Parcel { load: Load { trial, rest, .. }, ack, is_rescued }) =
        sink.next(&mut receipts, |left| undelivered.extend(left), input.recv()).await?
    {
        number += 2;
        let can_stop = !ack.sender().is_waiting();
        match trial {
            Some(trial) if has_stopped => sink.reporter.block(&trial.positions, &ack),
            Some(trial) => {
                let (encoded, positions) = sink.prepare(trial, &ack, is_rescued);
                let receipt = sink.writer().submit_encoded(encoded).await?;
                sink.writer().hurry();
                let report = receipt.await?;
                match sink.reporter.report(&positions, &ack, &report) {
                    Some(left) => _ = undelivered.insert(number - 1, (left, ack.clone())),
                    None => has_stopped = report.first_failure().is_some(),
                }
            }
            None => {}
        }
        if has_stopped && can_stop {
            sink.reporter.block(&rest.positions, &ack);
            ack.settle();
            continue;
        }
        let (encoded, positions) = sink.prepare(rest, &ack, is_rescued);
        let (receipt, reporter) =
            (sink.writer().submit_encoded(encoded).await?, sink.reporter.clone());
        let report = async move {
            let Some(left) = reporter.report(&positions, &ack, &receipt.await?) else {
                ack.settle();
                return Ok(None);
            };
            Ok(Some((number, (left, ack))))
        };
        receipts.spawn(report.in_current_span());
    }
    sink.writer().hurry();
    drain(&mut receipts, |left| undelivered.extend(left)).await?;
    Ok(undelivered.into_values().map(|(left, ack): (Part, _)| (left.into(), ack)).collect())
}
