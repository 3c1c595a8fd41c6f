//! Tells a person at a terminal how far the run has come. Pipes and files get none of it.

use std::{
    io::{IsTerminal, stderr, stdout},
    time::{Duration, Instant},
};

use tokio_util::task::AbortOnDropHandle;

use crate::{config::Config, telemetry::RECORDER};

const REFRESH: Duration = Duration::from_millis(250);
const WIPE_LINE: &str = "\r\x1b[K";

pub struct Progress {
    began: Instant,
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
        let paint = async move {
            let mut shown = 0;
            loop {
                tokio::time::sleep(REFRESH).await;
                if !prints_events && std::mem::replace(&mut shown, delivered()) != shown {
                    eprint!("{WIPE_LINE}{}", totals(began));
                }
            }
        };
        stderr()
            .is_terminal()
            .then(|| Self { began, painter: AbortOnDropHandle::new(tokio::spawn(paint)) })
    }

    pub fn finish(self) {
        drop(self.painter);
        eprintln!("{WIPE_LINE}{}", totals(self.began));
    }
}

fn dead_lettered() -> u64 {
    RECORDER.total("sink_records_dead_lettered_total", &[])
}

/// Dead letters reach a sink too, but are not what the user wants counted as delivered.
fn delivered() -> u64 {
    RECORDER
        .total("component_sent_events_total", &[("component_kind", "sink")])
        .saturating_sub(dead_lettered())
}

fn totals(began: Instant) -> String {
    let (delivered, dead_lettered, secs) =
        (delivered(), dead_lettered(), began.elapsed().as_secs_f64());
    let intended = |kind| {
        RECORDER.total(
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
        let gauge = |name| RECORDER.total(name, &[("component_id", &component.id)]);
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
