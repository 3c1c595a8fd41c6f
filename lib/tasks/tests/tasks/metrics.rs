//! What both sinks report to the `metrics` crate.

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};
use vector_gcp_emulator::{Code, faults};
use vector_gcp_pubsub::{Message, PubSubSink, Topic};

use crate::{deliver, emulator, open, sink, tasks};

/// Counters by name and labels, as in `name a=1 b=2`.
#[derive(Default)]
struct Counters(Mutex<HashMap<String, Arc<AtomicU64>>>);

impl Recorder for Counters {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        let labels: String =
            key.labels().map(|it| format!(" {}={}", it.key(), it.value())).collect();
        let mut counters = self.0.lock().unwrap();
        Counter::from_arc(counters.entry(format!("{}{labels}", key.name())).or_default().clone())
    }

    fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::noop()
    }

    fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::noop()
    }
}

#[tokio::test]
async fn records_are_counted_once_and_by_destination_for_the_first_hundred() {
    let counters = Counters::default();
    let _recording = metrics::set_default_local_recorder(&counters);
    let emulator = emulator().await;
    emulator.set_faults(faults::next([Code::Unavailable]));

    let builder = sink(&emulator).per_destination_metrics(true).metric_label("sink", "jobs");
    let builder = builder.task_id_extractor(|_| Ok("same".into()));
    deliver(&open(builder).await, tasks(["a", "a", "skip"])).await.unwrap();

    let pubsub = PubSubSink::builder()
        .destination_resolver(|number: &u32| Ok(Topic::new("demo", &format!("topic{number}"))?))
        .serializer(|_| Ok(Some(Message::new("a"))))
        .per_destination_metrics(true)
        .emulator_endpoint(emulator.address());
    let writer = pubsub.build().unwrap().open().await.unwrap();
    writer.submit(Vec::from_iter(0..103)).await.unwrap().await.unwrap();

    for (name, expected) in [
        ("component_sent_events_total sink=jobs queue=jobs", 2),
        ("cloud_tasks_deduplicated_total sink=jobs", 1),
        ("sink_records_skipped_total sink=jobs", 1),
        ("sink_attempts_total sink=jobs status=UNAVAILABLE", 1),
        ("component_sent_events_total topic=_other", 3),
        ("pubsub_topics_created_total", 103),
    ] {
        assert_eq!(counters.0.lock().unwrap()[name].load(Relaxed), expected, "{name}");
    }
}
