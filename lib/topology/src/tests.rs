//! Runs pipelines of components that only the tests have, in paused time.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::{FutureExt, future::BoxFuture};
use serde::Deserialize;
use tokio::time::{Instant, timeout};
use vector_gcp_component::{
    BoxError, ComponentType, Context, Input, Invocation, Kind, Machine, Meter, OpenSink, Output,
    Packed, Role, Sink, SinkContext, Source, Started, StatefulTransform, Task, WeakOutput,
};
use vector_gcp_config::{Format, Node};
use vector_gcp_event::{Ack, Batch, Debts, Event, PendingVerdict, Sender};

use crate::{Catalog, Config, Limits, Pipeline};

const SECOND: Duration = Duration::from_secs(1);
const DRAIN: Duration = Duration::from_secs(60);

const fn of_type(
    name: &'static str,
    load: fn(&mut vector_gcp_component::Options<'_>) -> Result<Role, vector_gcp_config::Diagnostic>,
) -> ComponentType {
    ComponentType { name, summary: "", example: "", schemas: |_| Vec::new(), load }
}

const CATALOG: Catalog = Catalog {
    sources: &[of_type("tap", |_| Ok(Role::Source(Box::new(Tap))))],
    transforms: &[of_type("sum", |_| Ok(Role::Stateful(Box::new(Sum::default()))))],
    sinks: &[
        of_type("note", |options| Ok(Role::Sink(Box::new(options.finish::<Note>()?)))),
        of_type("other", |options| Ok(Role::Sink(Box::new(options.finish::<Note>()?)))),
    ],
};

/// What the components show the test.
#[derive(Default)]
struct World {
    outputs: BTreeMap<String, WeakOutput>,
    notes: Vec<String>,
}

fn world(context: &Context) -> Arc<Mutex<World>> {
    let Ok(world) = context.host.resources.lasting("", || Ok::<_, Infallible>(Mutex::default()));
    world
}

/// Lends its output to the test.
struct Tap;

impl Source for Tap {
    fn start(&self, context: Context, output: Output) -> Result<Task, BoxError> {
        world(&context)
            .lock()
            .unwrap()
            .outputs
            .insert(context.meter.id().into(), output.downgrade());
        Ok(async move { context.shutdown.begun().map(|()| drop(output)).map(Ok).await }.boxed())
    }
}

/// Emits the sum of its events a second after the first.
#[derive(Default)]
struct Sum {
    total: i64,
    debts: Debts,
    due: Option<Instant>,
}

impl StatefulTransform for Sum {
    fn machine(&self, _: Meter) -> Box<dyn Machine> {
        Box::new(Self::default())
    }
}

impl Machine for Sum {
    fn handle(&mut self, Batch { events, ack }: Batch, now: Instant, _: &mut Vec<Batch>) {
        self.total += events.iter().filter_map(|event| event.value().as_integer()).sum::<i64>();
        events.iter().for_each(|event| self.debts.add(&ack, event.position()));
        self.due.get_or_insert(now + SECOND);
        ack.settle();
    }

    fn wake_at(&self) -> Option<Instant> {
        self.due
    }

    fn handle_timeout(&mut self, _: Instant, emitted: &mut Vec<Batch>) {
        self.finish(emitted);
    }

    fn finish(&mut self, emitted: &mut Vec<Batch>) {
        let Self { total, debts, due } = std::mem::take(self);
        emitted.extend(Batch::paying(due.map(|_| (Event::log(total.into()), debts))));
    }
}

/// Notes its start and its events under a name.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Note {
    name: String,
    is_stuck: bool,
    cannot_start: bool,
}

impl Sink for Note {
    fn open(&self, given: SinkContext) -> BoxFuture<'_, Result<OpenSink, BoxError>> {
        let (Self { name, is_stuck, cannot_start }, context) = (self.clone(), given.context);
        OpenSink::ready(move || {
            if cannot_start {
                return Err("no".into());
            }
            let (inlet, mut input) =
                Input::open(&context, None, |load, _| Packed { load, bytes: 1 });
            let world = world(&context);
            let note = move |text: &str| world.lock().unwrap().notes.push(format!("{name} {text}"));
            let task = async move {
                note("starts");
                while let Some(parcel) = input.recv().await {
                    if is_stuck {
                        context.shutdown.replaced().await;
                        input.hand_over(vec![(parcel.load, parcel.ack)]);
                        break;
                    }
                    parcel.load.iter().for_each(|event| note(&event.value().to_string()));
                    parcel.ack.settle();
                }
                Ok(())
            };
            Ok(Started { inlet, task: task.boxed() })
        })
    }
}

struct Run {
    pipeline: Pipeline,
    world: Arc<Mutex<World>>,
}

impl Run {
    async fn start(components: &str) -> Self {
        let limits =
            Limits { descriptors: 1024, threads: std::num::NonZeroUsize::MIN, drain: Some(DRAIN) };
        let pipeline = Pipeline::new(Invocation::default().registry, limits);
        let world = world(&pipeline.context(Meter::new("test", Kind::Source, "test")));
        let mut run = Self { pipeline, world };
        assert!(run.reload(components).await);
        run
    }

    /// Applies a config that has the source `in`, and returns whether it was taken.
    async fn reload(&mut self, components: &str) -> bool {
        let text = format!("sources.in.type = 'tap'\n{components}");
        let root = Node::from_text("test", &text, Format::Toml).unwrap();
        let config = Config::new(root, Invocation::default(), &CATALOG).unwrap();
        let plan = self.pipeline.plan(&config).await.unwrap();
        self.pipeline.apply(plan).is_ok()
    }

    async fn send(&self, number: i64) -> PendingVerdict {
        let output = self.world.lock().unwrap().outputs["in"].upgrade().unwrap();
        let (ack, verdict) = Ack::new(Sender::Told);
        output.send(Batch { events: vec![Event::log(number.into())], ack }).await;
        verdict
    }

    /// What has been noted after so long, by the sink's name.
    async fn notes_after(&mut self, time: Duration) -> Vec<String> {
        timeout(time, self.pipeline.wait()).await.ok();
        let mut notes = std::mem::take(&mut self.world.lock().unwrap().notes);
        notes.sort_by_key(|note| note.chars().next());
        notes
    }
}

fn sink(id: &str, input: &str, options: &str) -> String {
    format!("sinks.{id} = {{ type = 'note', inputs = ['{input}'], {options} }}\n")
}

#[tokio::test(start_paused = true)]
async fn a_reload_starts_only_what_changed_and_nothing_if_one_part_cannot_start() {
    let kept = sink("a", "in", "name = 'a'");
    let mut run = Run::start(&(kept.clone() + &sink("b", "in", "name = 'b'"))).await;
    assert_eq!(run.notes_after(SECOND).await, ["a starts", "b starts"]);

    let changed = kept + &sink("b", "in", "name = 'c'");
    assert!(!run.reload(&(changed.clone() + &sink("d", "in", "cannot_start = true"))).await);
    run.send(1).await;
    assert_eq!(run.notes_after(SECOND).await, ["a 1", "b 1"]);

    assert!(run.reload(&changed).await);
    run.send(2).await;
    assert_eq!(run.notes_after(SECOND).await, ["a 2", "c starts", "c 2"]);
}

#[tokio::test(start_paused = true)]
async fn a_corrected_or_renamed_sink_delivers_what_the_stuck_one_had_first() {
    for id in ["out", "renamed"] {
        let mut run = Run::start(&sink("out", "in", "name = 'old', is_stuck = true")).await;
        let verdicts = [run.send(1).await, run.send(2).await];
        run.notes_after(SECOND).await;
        run.reload(&sink(id, "in", "name = 'new'")).await;
        run.send(3).await;
        assert_eq!(run.notes_after(SECOND).await, ["new starts", "new 1", "new 2", "new 3"]);
        for verdict in verdicts {
            assert!(verdict.await.is_delivered());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_stuck_sink_without_a_successor_gives_its_events_back_at_the_limit() {
    let mut run = Run::start(&sink("out", "in", "is_stuck = true")).await;
    let mut verdict = run.send(1).await;
    run.notes_after(SECOND).await;
    run.reload(&sink("out", "in", "name = 'new'").replace("note", "other")).await;
    run.send(2).await;
    assert_eq!(run.notes_after(DRAIN - SECOND).await, ["new starts", "new 2"]);
    assert!((&mut verdict).now_or_never().is_none());
    assert!(verdict.await.interrupted);
    assert!(!run.pipeline.shutdown().has_begun());
}

#[tokio::test(start_paused = true)]
async fn a_removed_sink_is_not_given_up_with_events_that_its_predecessor_had_acknowledged() {
    let mut run = Run::start(&sink("out", "in", "is_stuck = true, acknowledgements = false")).await;
    assert!(run.send(1).await.await.is_delivered());
    run.notes_after(SECOND).await;
    run.reload(&sink("out", "in", "is_stuck = true")).await;
    run.notes_after(SECOND).await;
    run.reload(&sink("out", "in", "").replace("note", "other")).await;
    run.notes_after(DRAIN * 2).await;
    run.pipeline.shutdown().stop_program();
    assert!(!run.pipeline.wait().await, "the stop hides that an event was not delivered");
}

#[tokio::test(start_paused = true)]
async fn a_kept_event_is_acknowledged_with_what_was_made_from_it_even_at_a_stop() {
    let sum = "transforms.sum = { type = 'sum', inputs = ['in'] }\n".to_owned();
    let mut run = Run::start(&(sum.clone() + &sink("out", "sum", "name = 'a'"))).await;
    let mut verdict = run.send(1).await;
    assert_eq!(run.notes_after(SECOND / 2).await, ["a starts"]);
    assert!((&mut verdict).now_or_never().is_none());

    run.reload(&(sum + &sink("out", "sum", "name = 'b'"))).await;
    run.send(2).await;
    assert_eq!(run.notes_after(SECOND).await, ["b starts", "b 3"]);
    assert!(verdict.await.is_delivered());

    let verdict = run.send(4).await;
    run.pipeline.shutdown().stop_program();
    assert_eq!(run.notes_after(SECOND / 2).await, ["b 4"]);
    assert!(verdict.await.is_delivered() && run.pipeline.wait().await);
}
