//! The `throttle` transform. A bucket's allowance comes back evenly, so all that is remembered of
//! it is when it will be whole again.

use std::{collections::HashMap, num::NonZeroU32, time::Duration};

use metrics::Counter;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::Instant;
use vector_gcp_codec::template::TemplateText;
use vector_gcp_component::{ComponentType, Meter, Options, Role};
use vector_gcp_config::Diagnostic;
use vector_gcp_event::{Event, EventKind};
use vector_gcp_remap::ConditionConfig;
use vector_gcp_sink::Seconds;

use super::thinning::{self, Bucket, Rule};

pub const TYPE: ComponentType = ComponentType {
    name: "throttle",
    summary: "Drops the events that come faster than a limit.",
    example: "threshold = 100\nwindow_secs = 1",
    schemas: |generator| vec![generator.subschema_for::<ThrottleConfig>()],
    load,
};

/// Further and longer keys share one series.
const MAX_COUNTED_KEYS: usize = 1000;
const MAX_COUNTED_KEY_BYTES: usize = 256;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ThrottleConfig {
    /// How many events may pass in a window, and at once.
    threshold: NonZeroU32,
    /// The window's length.
    window_secs: Seconds,
    /// Each value has a `threshold` of its own.
    key_field: Option<TemplateText>,
    /// Events that meet this all pass, and use up nothing.
    exclude: Option<ConditionConfig>,
    #[serde(default)]
    internal_metrics: ThrottleMetrics,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct ThrottleMetrics {
    /// Count the drops of each key, in `events_discarded_total`.
    emit_events_discarded_per_key: bool,
}

struct Throttle {
    /// How long one event's allowance takes to come back.
    cost: Duration,
    /// The cost of `threshold` events.
    window: Duration,
    counts_keys: bool,
}

#[derive(Default)]
struct KeyCounters(HashMap<String, Counter>);

fn load(options: &mut Options<'_>) -> Result<Role, Diagnostic> {
    let config: ThrottleConfig = options.finish()?;
    let threshold = config.threshold.get();
    let cost = config.window_secs.get() / threshold;
    let counts_keys = config.internal_metrics.emit_events_discarded_per_key;
    let rule = Throttle { cost, window: cost * threshold, counts_keys };
    thinning::load(options, rule, ("key_field", config.key_field), config.exclude)
}

impl Rule for Throttle {
    type Bucket = Option<Instant>;
    type State = KeyCounters;
    const KINDS: &[EventKind] = &[EventKind::Log];

    fn keeps(&self, _: &mut Event, bucket: Bucket<'_, Self>) -> bool {
        let Bucket { name, own: whole_at, shared: counters, now, meter } = bucket;
        let with_this = whole_at.map_or(now, |at| at.max(now)) + self.cost;
        let is_kept = with_this <= now + self.window;
        if is_kept {
            *whole_at = Some(with_this);
        } else if self.counts_keys {
            counters.count(name.unwrap_or("None"), meter);
        }
        is_kept
    }
}

impl KeyCounters {
    fn count(&mut self, key: &str, meter: &Meter) {
        let has_room = self.0.len() < MAX_COUNTED_KEYS && key.len() <= MAX_COUNTED_KEY_BYTES;
        let key = if has_room || self.0.contains_key(key) { key } else { "_other" };
        let counter = || meter.counter("events_discarded_total", &[("key", key)]);
        self.0.entry(key.into()).or_insert_with(counter).increment(1);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use vector_gcp_component::Kind;

    use super::{super::fixture::Fixture, *};

    #[test]
    fn a_burst_passes_and_the_allowance_comes_back_evenly_up_to_the_threshold() {
        let mut throttle = Fixture::new(TYPE, "threshold = 3\nwindow_secs = 1.5");
        let mut passing_after = |millis| {
            throttle.wait(millis);
            throttle.send((0..9).map(|n| json!({"n": n})));
            throttle.deliver("n").as_array().unwrap().len()
        };
        assert_eq!([0, 499, 1, 1000, 60_000].map(&mut passing_after), [3, 0, 1, 2, 3]);
    }

    #[test]
    fn a_key_that_is_in_use_is_remembered_through_any_number_of_others() {
        let mut throttle =
            Fixture::new(TYPE, "threshold = 1\nwindow_secs = 60\nkey_field = '{{ k }}'");
        for round in 0..3 {
            let others = (0..60_000).map(|n| json!({"k": round * 60_000 + n}));
            throttle.send(others.chain([json!({"k": "busy"})]));
            let passed = throttle.deliver("k").as_array().unwrap().len();
            assert_eq!(passed, 60_000 + usize::from(round == 0));
        }
        throttle.send([json!({"k": 0}), json!({"k": 179_999})]);
        assert_eq!(throttle.deliver("k"), json!([0]));
    }

    #[test]
    fn the_series_for_keys_are_bounded() {
        let (mut counters, meter) = (KeyCounters::default(), Meter::new("t", Kind::Transform, ""));
        (0..5000).for_each(|key| counters.count(&key.to_string(), &meter));
        assert_eq!(counters.0.len(), MAX_COUNTED_KEYS + 1);
    }
}
