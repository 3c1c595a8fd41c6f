//! `timestamp_format`: what a timestamp becomes where no schema gives it a type of time.

use std::borrow::Cow;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Deserialize;
use vrl::value::Value;

use super::error::{Result, Within, misfit};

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

impl TimestampFormat {
    /// Formats every timestamp within `value`.
    pub fn apply(self, value: &mut Value) -> Result {
        match value {
            Value::Timestamp(time) => *value = self.format(*time)?,
            Value::Object(object) => {
                object.iter_mut().try_for_each(|(key, value)| self.apply(value).in_field(key))?
            }
            Value::Array(array) => (array.iter_mut().enumerate())
                .try_for_each(|(index, value)| self.apply(value).in_item(index))?,
            _ => {}
        }
        Ok(())
    }

    /// Formats `value` if it is itself a timestamp.
    pub fn of(self, value: &Value) -> Result<Cow<'_, Value>> {
        match value {
            Value::Timestamp(time) => self.format(*time).map(Cow::Owned),
            other => Ok(Cow::Borrowed(other)),
        }
    }

    pub fn format(self, time: DateTime<Utc>) -> Result<Value> {
        const NANOSECOND_RANGE: &str =
            "a time from 1677 to 2262, which is all that `unix_ns` holds";
        Ok(match self {
            Self::Rfc3339 => time.into(),
            Self::Unix => time.timestamp().into(),
            Self::UnixMs => time.timestamp_millis().into(),
            Self::UnixUs => time.timestamp_micros().into(),
            Self::UnixNs => time
                .timestamp_nanos_opt()
                .ok_or_else(|| misfit(NANOSECOND_RANGE, &time.into()))?
                .into(),
            Self::UnixFloat => Value::from_f64_or_zero(time.timestamp_micros() as f64 / 1e6),
        })
    }
}
