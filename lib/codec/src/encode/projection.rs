//! Chooses a log's fields and the form of its timestamps, before a codec sees it.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_event::FieldPath;
use vrl::value::{ObjectMap, Value};

#[derive(Clone, Debug)]
pub(super) struct Projection {
    pub only: Option<Vec<FieldPath>>,
    pub except: Vec<FieldPath>,
    pub timestamps: TimestampFormat,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum TimestampFormat {
    #[default]
    Rfc3339,
    Unix,
    UnixMs,
    UnixUs,
    UnixNs,
    UnixFloat,
}

impl Projection {
    pub fn is_identity(&self) -> bool {
        self.only.is_none() && self.except.is_empty() && self.timestamps == TimestampFormat::Rfc3339
    }

    /// Whether [`keeps`](Self::keeps) says all there is to say.
    pub fn only_picks_top_level(&self) -> bool {
        self.timestamps == TimestampFormat::Rfc3339
            && self.only.iter().flatten().chain(&self.except).all(|path| path.top_level().is_some())
    }

    pub fn keeps(&self, name: &[u8]) -> bool {
        let listed = |paths: &[FieldPath]| {
            paths.iter().any(|path| path.top_level().map(str::as_bytes) == Some(name))
        };
        !listed(&self.except) && self.only.as_deref().is_none_or(listed)
    }

    pub fn apply(&self, mut log: Value) -> Value {
        for path in &self.except {
            log.remove(&**path, false);
        }
        if let Some(only) = &self.only {
            let mut rest = std::mem::replace(&mut log, Value::Object(ObjectMap::new()));
            for path in only {
                if let Some(value) = rest.remove(&**path, true) {
                    log.insert(&**path, value);
                }
            }
        }
        if self.timestamps != TimestampFormat::Rfc3339 {
            self.timestamps.apply(&mut log);
        }
        log
    }
}

impl TimestampFormat {
    fn apply(self, value: &mut Value) {
        match value {
            Value::Timestamp(time) => *value = self.format(*time),
            Value::Object(object) => object.values_mut().for_each(|value| self.apply(value)),
            Value::Array(array) => array.iter_mut().for_each(|value| self.apply(value)),
            _ => {}
        }
    }

    fn format(self, time: DateTime<Utc>) -> Value {
        match self {
            Self::Rfc3339 => time.into(),
            Self::Unix => time.timestamp().into(),
            Self::UnixMs => time.timestamp_millis().into(),
            Self::UnixUs => time.timestamp_micros().into(),
            // Outside the years 1677 to 2262 nanoseconds overflow an integer.
            Self::UnixNs => time.timestamp_nanos_opt().map_or_else(
                || Value::from_f64_or_zero(time.timestamp_micros() as f64 * 1e3),
                Value::from,
            ),
            Self::UnixFloat => Value::from_f64_or_zero(time.timestamp_micros() as f64 / 1e6),
        }
    }
}
