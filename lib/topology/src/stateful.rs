//! Runs a stateful transform: hands its machine the batches and the time.

use futures::{FutureExt, future::OptionFuture};
use tokio::time::{Instant, sleep_until};
use vector_gcp_component::{Context, Input, Machine, Output, Packed, Parcel, Started};
use vector_gcp_event::{Batch, Event};

/// Waiting events may pin all the bytes that they were read with, however few they are.
const LEAST_BYTES: usize = 64 << 10;

pub(crate) fn start(mut machine: Box<dyn Machine>, context: &Context, output: Output) -> Started {
    let (inlet, mut input) = Input::open(context, None, |events, _| {
        let bytes = events.iter().map(Event::estimated_size).sum::<usize>().max(LEAST_BYTES);
        Packed { load: events, bytes }
    });
    let task = async move {
        let (mut emitted, mut has_ended) = (Vec::new(), false);
        while !has_ended {
            tokio::select! {
                biased;
                Some(()) = OptionFuture::from(machine.wake_at().map(sleep_until)) => {
                    machine.handle_timeout(Instant::now(), &mut emitted);
                }
                parcel = input.recv() => match parcel {
                    Some(Parcel { load: events, ack, .. }) => {
                        machine.handle(Batch { events, ack }, Instant::now(), &mut emitted);
                    }
                    None => {
                        machine.finish(&mut emitted);
                        has_ended = true;
                    }
                },
            }
            for batch in emitted.drain(..) {
                output.send(batch).await;
            }
        }
        Ok(())
    };
    Started { inlet, task: task.boxed() }
}
