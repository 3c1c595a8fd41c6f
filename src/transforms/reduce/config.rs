//! The options of `reduce`.

use std::{
    collections::BTreeMap,
    num::{NonZeroU64, NonZeroUsize},
    time::Duration,
};

use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_component::Options;
use vector_gcp_config::Diagnostic;
use vector_gcp_event::TargetPath;
use vector_gcp_remap::{Condition, ConditionConfig};
use vector_gcp_sink::Seconds;

use super::merge::Strategy;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReduceConfig {
    /// Events with the same values in these fields are a group; by default all events are.
    group_by: Vec<TargetPath>,
    /// How each of these fields is merged. Of any other, numbers are summed, a timestamp keeps its
    /// first value and gets `NAME_end`, and the rest keep their first.
    merge_strategies: BTreeMap<String, Strategy>,
    /// An event that meets this is the first of a new group.
    starts_when: Option<ConditionConfig>,
    /// An event that meets this is the last of its group.
    ends_when: Option<ConditionConfig>,
    /// A group ends with this many events.
    max_events: Option<NonZeroUsize>,
    /// A group ends when it has had no event for so long.
    expire_after_ms: u64,
    /// A group ends when it is so old.
    end_every_period_ms: Option<u64>,
    /// How late a group's time may end it.
    flush_period_ms: NonZeroU64,
}

impl Default for ReduceConfig {
    fn default() -> Self {
        Self {
            group_by: Vec::new(),
            merge_strategies: BTreeMap::new(),
            starts_when: None,
            ends_when: None,
            max_events: None,
            expire_after_ms: 30_000,
            end_every_period_ms: None,
            flush_period_ms: const { NonZeroU64::new(1000).unwrap() },
        }
    }
}

pub struct Settings {
    pub group_by: Vec<TargetPath>,
    /// A field comes before those within it.
    pub strategies: Vec<(TargetPath, Strategy)>,
    pub starts_when: Option<Condition>,
    pub ends_when: Option<Condition>,
    pub max_events: usize,
    pub max_idle: Duration,
    pub max_age: Option<Duration>,
    pub flush_period: Duration,
}

impl Settings {
    pub fn load(options: &mut Options<'_>) -> Result<Self, Diagnostic> {
        let config: ReduceConfig = options.finish()?;
        if config.starts_when.is_some() && config.ends_when.is_some() {
            return Err(options.error("ends_when", "set only one of `starts_when` and `ends_when`"));
        }
        let mut strategies = Vec::new();
        for (text, strategy) in config.merge_strategies {
            let all = options.node.at("merge_strategies");
            let node = all.get(&text).unwrap_or(all);
            let target: TargetPath = text.parse().map_err(|error| node.error(error))?;
            if target.path.segments.iter().any(|segment| segment.is_index()) {
                return Err(node.error("a strategy cannot be for one item: name the whole array"));
            }
            strategies.push((target, strategy));
        }
        strategies.sort_by_key(|(target, _)| target.path.segments.len());
        let mut condition = |path, config: Option<ConditionConfig>| {
            config.map(|config| options.condition(path, &config)).transpose()
        };
        let duration = |millis| Seconds::from_millis(millis).get();
        Ok(Self {
            group_by: config.group_by,
            strategies,
            starts_when: condition("starts_when", config.starts_when)?,
            ends_when: condition("ends_when", config.ends_when)?,
            max_events: config.max_events.map_or(usize::MAX, usize::from),
            max_idle: duration(config.expire_after_ms),
            max_age: config.end_every_period_ms.map(duration),
            flush_period: duration(config.flush_period_ms.get()),
        })
    }
}
