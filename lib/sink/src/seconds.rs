//! Durations as options spell them.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A duration above zero and at most ten years, written as a number of seconds.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "f64", into = "f64")]
#[schemars(with = "f64", inline, description = "")]
pub struct Seconds(Duration);

const SHORTEST: Duration = Duration::from_nanos(1);
const LONGEST: Duration = Duration::from_secs(10 * 365 * 86_400);

impl Seconds {
    /// So many milliseconds, or the nearest duration in range.
    pub fn from_millis(millis: u64) -> Self {
        Duration::from_millis(millis).into()
    }

    /// The duration.
    pub fn get(self) -> Duration {
        self.0
    }
}

/// Takes the nearest duration in range.
impl From<Duration> for Seconds {
    fn from(duration: Duration) -> Self {
        Self(duration.clamp(SHORTEST, LONGEST))
    }
}

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        if seconds > 0.0 {
            Ok(Duration::try_from_secs_f64(seconds).unwrap_or(LONGEST).into())
        } else {
            Err("expected a number of seconds above 0")
        }
    }
}

impl From<Seconds> for f64 {
    fn from(seconds: Seconds) -> f64 {
        seconds.0.as_secs_f64()
    }
}
