//! A reload corrects a sink that is stuck, and nothing is lost, repeated or reordered.

use rustix::process::Signal;

use crate::{
    client::{client_of, http_source},
    holding::FILE_IN,
    metrics::{EXPORTER, Page},
    pipelines::{TEXT_IN, deliveries, emulator, lines, numbers, outage, to_pubsub},
    reloads::reload,
    support::{Scratch, published},
};

/// Far more than the sink and its queue take, so that the source is waiting too.
const EVENTS: usize = 12_000;
const OPTIONS: &str = "ordering_key = 'k'\nmax_in_flight_messages = 500\n";

/// `before` and `after` are the sink's further options, and the first has the id `id`.
async fn rescue(source: &str, id: &str, before: &str, after: &str) {
    let (wrong, right) = (emulator().await, emulator().await);
    wrong.set_faults(outage);
    let stuck = to_pubsub(source, &wrong, &format!("{OPTIONS}topic = 'lgos'\n{before}"));
    let stuck = stuck.replace("sinks.out", &format!("sinks.{id}"));
    let scratch = Scratch::new(&format!("{EXPORTER}{}", stuck.replace("'demo'", "'dmeo'")));
    let input = lines(numbers(0..EVENTS));
    scratch.write("in.log", &input);
    let mut process = scratch.start();
    let page = client_of(&mut process, "page").await;
    let mut request = None;
    if source == TEXT_IN {
        process.feed(input).await;
    } else if source != FILE_IN {
        let client = client_of(&mut process, "in").await;
        request = Some(tokio::spawn(async move { client.post(input).await }));
    }
    deliveries(&wrong, 1).await;

    let corrected = to_pubsub(source, &right, &format!("{OPTIONS}{after}"));
    reload(&mut process, &scratch, &format!("{EXPORTER}{corrected}"), 1).await;
    right.wait_for(|_| right.messages().len() >= EVENTS).await.unwrap();
    if let Some(request) = request {
        request.await.unwrap().assert(200, "");
    }
    let gauges = ["sink_in_flight_records", "sink_parked_records", "sink_failing"];
    Page::when(&page, "empty gauges", |page| gauges.iter().all(|it| page.of_sink(it) == 0)).await;
    process.stop(Signal::TERM).await.assert(0, &[]);
    assert!(published(&right) == numbers(0..EVENTS));
}

#[tokio::test]
async fn each_kind_of_source_is_rescued_from_a_wrong_endpoint_project_and_topic() {
    let http = http_source("framing.method = 'newline_delimited'");
    futures::future::join_all(
        [TEXT_IN, FILE_IN, &http].map(|source| rescue(source, "out", "", "")),
    )
    .await;
}

#[tokio::test]
async fn the_sink_may_be_renamed_or_given_a_disk_buffer_meanwhile() {
    let disk = "buffer = { type = 'disk', max_size = 33554432 }";
    tokio::join!(
        rescue(TEXT_IN, "old", "", ""),
        rescue(FILE_IN, "old", "", ""),
        rescue(FILE_IN, "out", "", disk)
    );
}

#[tokio::test]
async fn a_sink_whose_disk_buffer_is_full_is_rescued_too() {
    let padding = format!("attributes.padding = '{}'", "x".repeat(300));
    let full = format!("buffer = {{ type = 'disk', max_size = 1048576 }}\n{padding}");
    rescue(FILE_IN, "out", &full, &full).await;
}
