use futures::FutureExt;
use vector_gcp_event::{Batch, PendingVerdict, Sender};

use super::*;
use crate::{Kind, Meter, Output, Resources, Retirement, WhenFull};

/// One component in the life of a queue. Its parcels are its name and their number of events.
struct Reader {
    output: Output,
    input: Input<(char, usize)>,
    shutdown: Shutdown,
}

fn reader(name: char, inheritance: &Resources, when_full: WhenFull) -> Reader {
    let alone = Context::alone(Meter::new("out", Kind::Sink, "test"));
    let context = Context { inheritance: inheritance.clone(), ..alone };
    let buffer = BufferConfig { max_size: 3000.try_into().ok(), when_full, ..Default::default() };
    let pack =
        move |events: Vec<Event>, _: &Ack| Packed { load: (name, events.len()), bytes: 1000 };
    let (inlet, input) = Input::open(&context, Some(buffer), pack);
    let output = Output::default();
    output.connect(vec![inlet]);
    Reader { output, input, shutdown: context.shutdown }
}

async fn send(output: &Output, events: usize) -> PendingVerdict {
    let (ack, verdict) = Ack::new(Sender::Told);
    output.send(Batch { events: vec![Event::log(true.into()); events], ack }).await;
    verdict
}

async fn rest(input: &mut Input<(char, usize)>) -> Vec<(char, usize, bool)> {
    let mut all = Vec::new();
    while let Some(Parcel { load, is_rescued, .. }) = input.recv().await {
        all.push((load.0, load.1, is_rescued));
    }
    all
}

#[tokio::test]
async fn a_full_queue_blocks_until_a_parcel_is_taken_and_ends_with_its_senders() {
    let Reader { output, mut input, .. } = reader('a', &Resources::default(), WhenFull::Block);
    send(&output, 1).await;
    send(&output, 2).await;
    assert!(send(&output, 3).now_or_never().is_none());
    assert_eq!(input.try_recv().unwrap().load, ('a', 1));
    send(&output, 4).await;
    drop(output);
    assert_eq!(rest(&mut input).await, [('a', 2, false), ('a', 4, false)]);
}

#[tokio::test(start_paused = true)]
async fn drop_newest_acknowledges_what_does_not_fit() {
    let reader = reader('a', &Resources::default(), WhenFull::DropNewest);
    let queued = [send(&reader.output, 1).await, send(&reader.output, 2).await];
    assert!(send(&reader.output, 3).await.await.is_delivered());
    drop(reader.input);
    for verdict in queued.into_iter().chain([send(&reader.output, 4).await]) {
        assert!(verdict.await.interrupted);
    }
}

#[tokio::test]
async fn a_successor_takes_over_where_its_predecessor_stops() {
    let inheritance = Resources::default();
    let [mut old, mut new] = ['a', 'b'].map(|name| reader(name, &inheritance, WhenFull::Block));
    send(&old.output, 1).await;
    old.shutdown.retire(Retirement::Replaced);
    send(&new.output, 2).await;
    send(&old.output, 3).await;
    assert!(new.input.recv().now_or_never().is_none());
    assert_eq!(rest(&mut old.input).await, [('a', 1, false)]);
    drop((old, new.output));
    assert_eq!(rest(&mut new.input).await, [('b', 2, false), ('a', 3, false)]);
}

#[tokio::test]
async fn what_a_stuck_component_hands_over_comes_first() {
    let inheritance = Resources::default();
    let [mut old, mut new] = ['a', 'b'].map(|name| reader(name, &inheritance, WhenFull::Block));
    send(&old.output, 1).await;
    let taken = old.input.recv().await.unwrap();
    old.shutdown.retire(Retirement::Replaced);
    for events in 2..=4 {
        send(&old.output, events).await;
    }
    send(&new.output, 5).await;
    old.input.hand_over(vec![(taken.load, taken.ack)]);
    drop((old.output, new.output));
    let rescued = (1..=4).map(|events| ('a', events, true));
    assert_eq!(rest(&mut new.input).await, Vec::from_iter(rescued.chain([('b', 5, false)])));
}
