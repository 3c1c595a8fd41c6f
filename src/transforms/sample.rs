//! The `sample` transform. It keeps the very events that Vector keeps, so that a fleet which runs
//! both agrees on each `key_field`.

use std::{
    hash::{BuildHasher, BuildHasherDefault},
    num::NonZeroU64,
};

use schemars::JsonSchema;
use seahash::SeaHasher;
use serde::Deserialize;
use vector_gcp_codec::template::TemplateText;
use vector_gcp_component::{ComponentType, Options, Role};
use vector_gcp_config::Diagnostic;
use vector_gcp_event::{Event, EventKind, Field, OptionalPath, TargetPath};
use vector_gcp_remap::ConditionConfig;
use vrl::value::Value;

use super::thinning::{self, Bucket, Rule};

pub const TYPE: ComponentType = ComponentType {
    name: "sample",
    summary: "Keeps a share of the events.",
    example: "rate = 10",
    schemas: |generator| vec![generator.subschema_for::<SampleConfig>()],
    load,
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SampleConfig {
    /// Keep one event in this many. Set this or `ratio`.
    rate: Option<NonZeroU64>,
    /// Keep this share of the events, such as 0.25.
    ratio: Option<f64>,
    /// A field that, where it holds a valid one, is the event's own `rate`.
    rate_field: Option<TargetPath>,
    /// A field that, where it holds a valid one, is the event's own `ratio`.
    ratio_field: Option<TargetPath>,
    /// Events with the same value in this field are all kept or all dropped.
    key_field: Option<TargetPath>,
    /// Each value is sampled by itself.
    group_by: Option<TemplateText>,
    /// Events that meet this are all kept, unchanged.
    exclude: Option<ConditionConfig>,
    /// Gets the rate or ratio that applied, as text; `""` adds none.
    #[serde(default = "usual_key")]
    #[schemars(extend("default" = "sample_rate"))]
    sample_rate_key: OptionalPath,
}

fn usual_key() -> OptionalPath {
    OptionalPath::field("sample_rate")
}

#[derive(Clone, Copy)]
enum Share {
    Rate(NonZeroU64),
    Ratio(f64),
}

/// What a field of the event has to say.
enum Steering {
    Key(TargetPath),
    Rate(TargetPath),
    Ratio(TargetPath),
}

struct Sample {
    share: Share,
    steering: Option<Steering>,
    label_key: OptionalPath,
}

#[derive(Default)]
struct Counts {
    /// The events that had no share of their own.
    usual: u64,
    /// What `ratio` has added up to since an event was last kept.
    credit: Option<f64>,
    steered: u64,
}

fn load(options: &mut Options<'_>) -> Result<Role, Diagnostic> {
    let config: SampleConfig = options.finish()?;
    let share = match (config.rate, config.ratio) {
        (Some(rate), None) => Share::Rate(rate),
        (None, Some(ratio)) if ratio > 0.0 => Share::Ratio(ratio),
        (None, Some(_)) => return Err(options.error("ratio", "`ratio` must be above 0")),
        _ => return Err(options.node.error("set exactly one of `rate` and `ratio`")),
    };
    let steering = match (config.key_field, config.rate_field, config.ratio_field) {
        (key, None, None) => key.map(Steering::Key),
        (None, rate, None) => rate.map(Steering::Rate),
        (None, None, ratio) => ratio.map(Steering::Ratio),
        _ => {
            let problem = "set at most one of `key_field`, `rate_field` and `ratio_field`";
            return Err(options.node.error(problem));
        }
    };
    if config.ratio.is_some_and(|ratio| ratio > 1.0) {
        options.warn("ratio", "a `ratio` above 1 keeps every event: for 25%, write 0.25");
    }
    let rule = Sample { share, steering, label_key: config.sample_rate_key };
    thinning::load(options, rule, ("group_by", config.group_by), config.exclude)
}

impl Share {
    fn includes(self, hash: u64) -> bool {
        match self {
            Self::Rate(rate) => hash % rate == 0,
            Self::Ratio(ratio) => hash <= (ratio * u64::MAX as f64) as u64,
        }
    }

    /// Whether the next event is due. The first always is.
    fn is_due(self, counts: &mut Counts) -> bool {
        match self {
            Self::Rate(rate) => next(&mut counts.usual) % rate == 0,
            Self::Ratio(ratio) => {
                let credit = counts.credit.unwrap_or(1.0 - ratio) + ratio;
                counts.credit = Some(if credit >= 1.0 { credit - 1.0 } else { credit });
                credit >= 1.0
            }
        }
    }

    fn label(self) -> String {
        match self {
            Self::Rate(rate) => rate.to_string(),
            Self::Ratio(ratio) => ratio.to_string(),
        }
    }
}

fn next(count: &mut u64) -> u64 {
    std::mem::replace(count, *count + 1)
}

impl Steering {
    fn share(&self, event: &Event) -> Option<Share> {
        match self {
            Self::Key(_) => None,
            Self::Rate(path) => match &*event.get(path)?.into_cow() {
                Value::Integer(rate) => NonZeroU64::new((*rate).try_into().ok()?),
                other => other.to_str_lossy()?.parse().ok(),
            }
            .map(Share::Rate),
            Self::Ratio(path) => match &*event.get(path)?.into_cow() {
                Value::Integer(ratio) => Some(*ratio as f64),
                Value::Float(ratio) => Some(**ratio),
                other => other.to_str_lossy()?.parse().ok(),
            }
            .filter(|ratio| *ratio > 0.0 && *ratio <= 1.0)
            .map(Share::Ratio),
        }
    }

    fn hash(&self, event: &Event) -> Option<u64> {
        let Self::Key(path) = self else { return None };
        let key = event.get(path).map(Field::into_cow)?;
        Some(seahash::hash(key.to_string_lossy().as_bytes()))
    }
}

impl Rule for Sample {
    type Bucket = Counts;
    type State = ();
    const KINDS: &[EventKind] = &[EventKind::Log, EventKind::Trace];

    fn keeps(&self, event: &mut Event, bucket: Bucket<'_, Self>) -> bool {
        let steering = self.steering.as_ref();
        let own = steering.and_then(|steering| steering.share(event));
        let is_kept = if let Some(share) = own {
            let turn = (bucket.name, next(&mut bucket.own.steered));
            share.includes(BuildHasherDefault::<SeaHasher>::new().hash_one(turn))
        } else {
            let is_due = self.share.is_due(bucket.own);
            let hash = steering.and_then(|steering| steering.hash(event));
            hash.map_or(is_due, |hash| self.share.includes(hash))
        };
        if is_kept && let Some(key) = &self.label_key.0 {
            event.set(key, own.unwrap_or(self.share).label());
        }
        is_kept
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::fixture::Fixture, *};

    #[test]
    fn each_group_keeps_its_first_event_and_then_its_share() {
        for share in ["rate = 4", "ratio = 0.25"] {
            let mut sample = Fixture::new(TYPE, &format!("{share}\ngroup_by = '{{{{ g }}}}'"));
            sample.send((0..12).map(|n| json!({"n": n, "g": n % 2})));
            assert_eq!(sample.deliver("n"), json!([0, 1, 8, 9]));
        }
    }

    #[test]
    fn a_batch_of_which_nothing_is_kept_is_delivered() {
        let mut sample = Fixture::new(TYPE, "rate = 100");
        let (_, mut second) = (sample.send([json!({})]), sample.send([json!({})]));
        assert_eq!(sample.deliver("sample_rate"), json!(["100"]));
        assert!(second.verdict().unwrap().is_delivered());
    }
}
