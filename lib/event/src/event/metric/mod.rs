//! Metrics, with their fields in the order of Vector's JSON.

mod sketch;
mod text;

use std::{
    collections::{BTreeMap, BTreeSet},
    num::NonZeroU32,
};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
pub use sketch::Sketch;
use vrl::value::{ObjectMap, Value};

/// One point of a series.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    /// The series' name.
    pub name: String,
    /// The prefix of the name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The series' labels.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, TagValues>,
    /// When it was measured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<DateTime<Utc>>,
    /// The time that an incremental value covers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval_ms: Option<NonZeroU32>,
    /// Whether it adds to the series' last value or replaces it.
    pub kind: MetricKind,
    /// The measurement.
    #[serde(flatten)]
    pub value: MetricValue,
}

/// The values of one tag; `None` is the tag with no value.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct TagValues(pub Vec<Option<String>>);

/// How a point relates to the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MetricKind {
    /// It adds to it.
    Incremental,
    /// It replaces it.
    Absolute,
}

/// A measurement.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the variants and fields are the metric model's own terms")]
pub enum MetricValue {
    Counter {
        value: f64,
    },
    Gauge {
        value: f64,
    },
    Set {
        values: BTreeSet<String>,
    },
    Distribution {
        samples: Vec<Sample>,
        statistic: Statistic,
    },
    AggregatedHistogram {
        buckets: Vec<Bucket>,
        count: u64,
        sum: f64,
    },
    AggregatedSummary {
        quantiles: Vec<Quantile>,
        count: u64,
        sum: f64,
    },
    #[serde(skip_deserializing)]
    Sketch {
        #[serde(serialize_with = "sketch::tagged")]
        sketch: Sketch,
    },
}

/// An observation in a distribution.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// What was observed.
    pub value: f64,
    /// How many observations it stands for.
    pub rate: u32,
}

/// What a distribution is meant to become.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Statistic {
    /// Buckets.
    Histogram,
    /// Quantiles.
    Summary,
}

/// The observations above the previous bucket's limit and up to this one's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bucket {
    /// The largest value counted.
    #[serde(serialize_with = "write_limit", deserialize_with = "read_limit")]
    pub upper_limit: f64,
    /// How many there were.
    pub count: u64,
}

/// A point of a summary.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quantile {
    /// From 0 to 1.
    pub quantile: f64,
    /// The value at that quantile.
    pub value: f64,
}

/// JSON has no number for the last bucket's limit.
fn write_limit<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if value.is_finite() { value.serialize(serializer) } else { serializer.collect_str(value) }
}

fn read_limit<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let written = serde_json::Value::deserialize(deserializer)?;
    let limit = written.as_f64().or_else(|| written.as_str()?.parse().ok());
    limit.ok_or_else(|| serde::de::Error::custom("expected a number or \"inf\""))
}

impl TagValues {
    /// The last value that is not null.
    pub fn single(&self) -> Option<&str> {
        self.0.iter().rev().find_map(Option::as_deref)
    }
}

impl From<&str> for TagValues {
    fn from(value: &str) -> Self {
        Self(vec![Some(value.to_owned())])
    }
}

impl Serialize for TagValues {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.as_slice() {
            [only] => only.serialize(serializer),
            several => several.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for TagValues {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected a string, null or a list of them")]
        enum Written {
            One(Option<String>),
            Several(Vec<Option<String>>),
        }
        Ok(Self(match Written::deserialize(deserializer)? {
            Written::One(only) => vec![only],
            Written::Several(several) => several,
        }))
    }
}

impl MetricValue {
    fn type_name(&self) -> &'static str {
        match self {
            Self::Counter { .. } => "counter",
            Self::Gauge { .. } => "gauge",
            Self::Set { .. } => "set",
            Self::Distribution { .. } => "distribution",
            Self::AggregatedHistogram { .. } => "aggregated histogram",
            Self::AggregatedSummary { .. } => "aggregated summary",
            Self::Sketch { .. } => "agent dd sketch",
        }
    }
}

impl Metric {
    /// Keeps one value of each tag, and no tag without one.
    pub fn reduce_tags(&mut self) {
        self.tags.retain(|_, values| {
            values.single().map(TagValues::from).map(|one| *values = one).is_some()
        });
    }

    /// The fields that VRL and templates see.
    pub fn to_value(&self) -> Value {
        let tags =
            self.tags.iter().map(|(name, values)| (name.as_str().into(), values.single().into()));
        let kind = match self.kind {
            MetricKind::Incremental => "incremental",
            MetricKind::Absolute => "absolute",
        };
        let fields = [
            ("name", Some(self.name.as_str().into())),
            ("namespace", self.namespace.as_deref().map(Value::from)),
            ("tags", (!self.tags.is_empty()).then(|| Value::Object(tags.collect()))),
            ("timestamp", self.timestamp.map(Value::from)),
            ("interval_ms", self.interval_ms.map(|ms| ms.get().into())),
            ("kind", Some(kind.into())),
            ("type", Some(self.value.type_name().into())),
        ];
        Value::Object(
            fields.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect(),
        )
    }

    /// A copy with the changes that VRL made to [`to_value`](Self::to_value).
    pub fn updated(&self, value: &Value) -> Self {
        let mut metric = self.clone();
        value.as_object().into_iter().for_each(|fields| metric.update(fields));
        metric
    }

    fn update(&mut self, fields: &ObjectMap) {
        let text = |value: &Value| (!value.is_null()).then(|| value.to_string_lossy().into_owned());
        if let Some(name) = fields.get("name").and_then(text) {
            self.name = name;
        }
        self.namespace = fields.get("namespace").and_then(text);
        self.timestamp = fields.get("timestamp").and_then(Value::as_timestamp).copied();
        let interval = fields.get("interval_ms").and_then(Value::as_integer);
        self.interval_ms = interval.and_then(|ms| NonZeroU32::new(ms.try_into().ok()?));
        match fields.get("kind").and_then(text).as_deref() {
            Some("incremental") => self.kind = MetricKind::Incremental,
            Some("absolute") => self.kind = MetricKind::Absolute,
            _ => {}
        }
        let mut before = std::mem::take(&mut self.tags);
        let tags = fields.get("tags").and_then(Value::as_object);
        for (name, value) in tags.into_iter().flat_map(ObjectMap::iter) {
            let value = text(value);
            let untouched =
                before.remove(name.as_str()).filter(|all| all.single() == value.as_deref());
            self.tags.insert(name.to_string(), untouched.unwrap_or(TagValues(vec![value])));
        }
    }
}
