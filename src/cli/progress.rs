//! Tells a person at a terminal how far the run has come. Pipes and files get none of it.

use std::{
    io::{IsTerminal, stderr, stdout},
    time::{Duration, Instant},
};

use tokio_util::task::AbortOnDropHandle;
use vector_gcp_telemetry::Registry;
use vector_gcp_topology::Config;

const REFRESH: Duration = Duration::from_millis(250);
const WIPE_LINE: &str = "\r\x1b[K";

pub struct Progress {
    began: Instant,
    registry: Registry,
    painter: AbortOnDropHandle<()>,
}

impl Progress {
    pub fn start(config: &Config) -> Option<Self> {
        let began = Instant::now();
        // Events that are printed to the same terminal are their own progress.
        let has_console =
            config.components.iter().any(|component| component.type_name == "console");
        let prints_events = stdout().is_terminal()
            && (has_console || config.globals.invocation.emulation.is_some());
        let registry = config.globals.invocation.registry.clone();
        let paint = async move {
            let mut shown = 0;
            loop {
                tokio::time::sleep(REFRESH).await;
                if !prints_events && std::mem::replace(&mut shown, delivered(&registry)) != shown {
                    eprint!("{WIPE_LINE}{}", totals(&registry, began));
                }
            }
        };
        stderr().is_terminal().then(|| Self {
            began,
            registry: config.globals.invocation.registry.clone(),
            painter: AbortOnDropHandle::new(tokio::spawn(paint)),
        })
    }

    pub fn finish(self) {
        drop(self.painter);
        eprintln!("{WIPE_LINE}{}", totals(&self.registry, self.began));
    }
}

fn dead_lettered(registry: &Registry) -> u64 {
    registry.total("sink_records_dead_lettered_total", &[])
}

/// Dead letters reach a sink too, but are not what the user wants counted as delivered.
fn delivered(registry: &Registry) -> u64 {
    registry
        .total("component_sent_events_total", &[("component_kind", "sink")])
        .saturating_sub(dead_lettered(registry))
}

fn totals(registry: &Registry, began: Instant) -> String {
    let (delivered, dead_lettered, secs) =
        (delivered(registry), dead_lettered(registry), began.elapsed().as_secs_f64());
    let intended = |kind| {
        registry.total(
            "component_discarded_events_total",
            &[("component_kind", kind), ("intentional", "true")],
        )
    };
    let skipped = (intended("source") + intended("sink")).saturating_sub(dead_lettered);
    format!(
        "{delivered} delivered, {skipped} skipped, {dead_lettered} dead-lettered in {secs:.1} s ({:.0} events/s)",
        delivered as f64 / secs
    )
}

/// What each sink still holds, for when the program cannot wait for it.
pub fn undelivered(config: &Config) -> String {
    let held = config.components.iter().filter_map(|component| {
        let gauge = |name| {
            config.globals.invocation.registry.total(name, &[("component_id", &component.id)])
        };
        let (in_flight, buffered) = (gauge("sink_in_flight_records"), gauge("buffer_size_events"));
        (in_flight + buffered > 0).then(|| {
            format!(
                "{} has {in_flight} events in flight and {buffered} in its buffer",
                component.name()
            )
        })
    });
    let held: Vec<_> = held.collect();
    if held.is_empty() {
        "events that were not acknowledged may be undelivered".into()
    } else {
        format!("undelivered: {}", held.join("; "))
    }
}
