//! The half that stores events.

use bytes::Bytes;
use tokio::task::JoinSet;
use vector_gcp_buffer::{self as buffer, Synced};
use vector_gcp_component::{BoxError, BufferMeter, Input, Parcel, WhenFull};
use vector_gcp_event::{Ack, Position};
use vector_gcp_sink::{Content, Encoded, Unsent};

use super::entry;
use crate::sinks::google::{
    Api,
    load::{Load, Part, Records},
    running::{Running, drain},
};

pub(super) struct Intake<'a, A: Api> {
    pub sink: &'a Running<A>,
    pub disk: buffer::Writer,
    pub gauges: &'a BufferMeter,
    pub when_full: WhenFull,
}

impl<A: Api> Intake<'_, A> {
    /// Returns what a full buffer had no room for when a successor came.
    pub async fn run(
        mut self,
        input: &mut Input<Load<A>>,
    ) -> Result<Vec<(Load<A>, Ack)>, BoxError> {
        let (sink, mut syncs) = (self.sink, JoinSet::new());
        let (mut unstored, mut has_stopped) = (Vec::new(), false);
        while let Some(Parcel { load: Load { trial, rest, .. }, ack, is_rescued }) =
            sink.next(&mut syncs, drop, input.recv()).await?
        {
            for (part, is_trial) in trial.map(|it| (it, true)).into_iter().chain([(rest, false)]) {
                if has_stopped && !ack.sender().is_waiting() {
                    sink.reporter.block(&part.positions, &ack);
                    continue;
                }
                let ack = ack.clone();
                if !unstored.is_empty() {
                    unstored.push((part.into(), ack));
                    continue;
                }
                let (encoded, positions) = sink.prepare(part, &ack, is_rescued);
                let (synced, stored) = self.append(&encoded).await?;
                let (written, reporter) = (ack.clone(), sink.reporter.clone());
                syncs.spawn(async move {
                    futures::future::try_join_all(synced).await?;
                    written.settle();
                    Ok(())
                });
                if let Some(stored) = stored {
                    unstored.push((self.remainder(encoded, &positions, &ack, stored).into(), ack));
                    continue;
                }
                // A full store of held events must not keep a successor waiting either.
                let report = tokio::select! {
                    biased;
                    report = sink.writer().settle_exceptions(encoded) => report?,
                    never = sink.give_way() => match never {},
                };
                match reporter.report(&positions, &ack, &report) {
                    Some(left) => unstored.push((left.into(), ack)),
                    None => {
                        has_stopped |= is_trial && report.first_failure().is_some();
                        ack.settle();
                    }
                }
            }
            ack.settle();
        }
        drain(&mut syncs, drop).await?;
        Ok(unstored)
    }

    /// If a successor comes while there is no room, also returns how many records were appended.
    async fn append(
        &mut self,
        encoded: &Encoded,
    ) -> Result<(Vec<Synced>, Option<usize>), BoxError> {
        let (mut synced, mut stored) = (Vec::new(), 0);
        for (entry, records) in self.entries(encoded) {
            let bytes = entry.len();
            if self.when_full == WhenFull::DropNewest && !self.disk.has_room(bytes) {
                self.gauges.dropped(records as usize, bytes);
            } else {
                tokio::select! {
                    biased;
                    sync = self.disk.append(entry, records) => synced.push(sync?),
                    () = self.sink.context.shutdown.replaced() => return Ok((synced, Some(stored))),
                }
                self.gauges.entered(records as usize, bytes);
            }
            stored += records as usize;
        }
        Ok((synced, None))
    }

    fn entries(&self, encoded: &Encoded) -> Vec<(Bytes, u32)> {
        let (mut records, mut written, mut entries) = (encoded.records(), 0, Vec::new());
        for (before, key, failure) in encoded.placed_faults() {
            entries.extend(entry::write(A::TYPE, records.by_ref().take(before - written)));
            entries.push((
                entry::write_faulty(A::TYPE, self.sink.packer.pack_faulty(key, failure)),
                1,
            ));
            written = before;
        }
        entries.extend(entry::write(A::TYPE, records));
        entries
    }

    /// All that is unsettled but the first `stored` of the records that go into the buffer.
    fn remainder(
        &self,
        encoded: Encoded,
        positions: &[Position],
        ack: &Ack,
        stored: usize,
    ) -> Part {
        let report = encoded.into_report();
        self.sink.reporter.report(positions, ack, &report);
        let mut skipped = 0;
        let left = report.unsent().iter().filter(|(_, Unsent { key, content })| {
            let is_stored =
                skipped < stored && (matches!(content, Content::Encoded(..)) || !key.is_empty());
            skipped += usize::from(is_stored);
            !is_stored
        });
        let (positions, unsent) = left.map(|(at, unsent)| (positions[*at], unsent.clone())).unzip();
        Part { records: Records::Unsent(unsent), positions }
    }
}
