//! The `dedupe` transform. An event is a duplicate only of one that has not failed.

mod flight;
#[cfg(test)]
mod tests;

use std::{num::NonZeroUsize, sync::Arc, time::Duration};

use flight::{Flight, Waiting};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::Instant;
use vector_gcp_component::{ComponentType, Machine, Meter, Options, Role, StatefulTransform};
use vector_gcp_config::Diagnostic;
use vector_gcp_event::{Ack, Batch, Event, EventKind, LogSchema, Position, TargetPath};
use vrl::path::PathPrefix;

use super::keys::{Key, KeyHasher, Recent, recent};

pub const TYPE: ComponentType = ComponentType {
    name: "dedupe",
    summary: "Drops the events that repeat a recent one.",
    example: "fields.match = [\"message\"]",
    schemas: |generator| vec![generator.subschema_for::<DedupeConfig>()],
    load,
};

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct DedupeConfig {
    fields: FieldsConfig,
    cache: CacheConfig,
    time_settings: Option<TimeSettings>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FieldsConfig {
    /// Compare only these fields; by default `message`, `host` and `timestamp`.
    r#match: Option<Vec<TargetPath>>,
    /// Compare all fields but these.
    ignore: Option<Vec<TargetPath>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct CacheConfig {
    /// How many different events are remembered.
    num_events: NonZeroUsize,
}

impl Default for CacheConfig {
    fn default() -> Self {
        Self { num_events: const { NonZeroUsize::new(5000).unwrap() } }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TimeSettings {
    /// After so long, an event may pass again.
    max_age_ms: u64,
    /// Count that time from the last duplicate, instead of from the event that passed.
    #[serde(default)]
    refresh_on_drop: bool,
}

#[derive(Clone)]
enum Fields {
    Match(Vec<TargetPath>),
    Ignore(Vec<TargetPath>),
}

#[derive(Clone)]
struct Dedupe {
    fields: Fields,
    capacity: NonZeroUsize,
    time: Option<TimeSettings>,
}

struct Cache {
    settings: Dedupe,
    hasher: KeyHasher,
    originals: Recent<Original>,
    waiting: Waiting,
    meter: Meter,
}

/// An event that was passed on.
struct Original {
    flight: Arc<Flight>,
    position: Position,
    since: Instant,
}

fn load(options: &mut Options<'_>) -> Result<Role, Diagnostic> {
    let DedupeConfig { fields, cache, time_settings: time } = options.finish()?;
    let fields = match (fields.r#match, fields.ignore) {
        (Some(paths), None) if paths.is_empty() => {
            let problem = "with no field to compare, all events but one would be dropped";
            return Err(options.error("fields.match", problem));
        }
        (Some(paths), None) => Fields::Match(paths),
        (None, Some(paths)) => Fields::Ignore(paths),
        (None, None) => {
            let LogSchema { message_key, host_key, timestamp_key, .. } =
                options.globals.log_schema.clone();
            let paths = [Some(message_key), host_key.0, timestamp_key.0];
            Fields::Match(paths.into_iter().flatten().map(TargetPath::from).collect())
        }
        _ => return Err(options.error("fields", "set only one of `match` and `ignore`")),
    };
    Ok(Role::Stateful(Box::new(Dedupe { fields, capacity: cache.num_events, time })))
}

impl StatefulTransform for Dedupe {
    fn machine(&self, meter: Meter) -> Box<dyn Machine> {
        Box::new(Cache {
            settings: self.clone(),
            hasher: KeyHasher::default(),
            originals: recent(self.capacity),
            waiting: Waiting::default(),
            meter,
        })
    }
}

impl Machine for Cache {
    fn handle(&mut self, Batch { mut events, ack }: Batch, now: Instant, emitted: &mut Vec<Batch>) {
        let ((flight, onward), before) = (Flight::begin(&ack, &self.waiting), events.len());
        events.retain(|event| {
            event.kind() != EventKind::Log || self.admit(event, &ack, &flight, now)
        });
        ack.settle();
        self.meter.discard(before - events.len(), true);
        emitted.push(Batch { events, ack: onward });
    }
}

impl Cache {
    fn admit(&mut self, event: &Event, ack: &Ack, flight: &Arc<Flight>, now: Instant) -> bool {
        let (key, position, time) = (self.key(event), event.position(), self.settings.time);
        let max_age = time.map_or(Duration::MAX, |time| Duration::from_millis(time.max_age_ms));
        if let Some(original) = self.originals.get_mut(&key)
            && now - original.since < max_age
            && original.flight.stands_in(original.position, (ack, position))
        {
            if time.is_some_and(|time| time.refresh_on_drop) {
                original.since = now;
            }
            return false;
        }
        self.originals.put(key, Original { flight: Arc::clone(flight), position, since: now });
        true
    }

    fn key(&self, event: &Event) -> Key {
        match &self.settings.fields {
            Fields::Match(paths) => self.hasher.of_fields(event, paths),
            Fields::Ignore(paths) => {
                let (mut fields, mut metadata) = event.clone().into_parts();
                for target in paths {
                    let is_field = target.prefix == PathPrefix::Event;
                    let root = if is_field { &mut fields } else { &mut metadata };
                    root.remove(&target.path, false);
                }
                self.hasher.of((fields, metadata))
            }
        }
    }
}
