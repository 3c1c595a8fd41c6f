//! How payloads and durations are shown as JSON.

use std::time::Duration;

use serde::{Serialize, Serializer};

/// Writes text under `name`, and other bytes under `{name}_base64` so that a reader can tell.
pub(crate) fn payload<S: Serializer>(
    name: &str,
    bytes: &[u8],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match str::from_utf8(bytes) {
        Ok(text) => serializer.collect_map([(name, text)]),
        Err(_) => serializer.collect_map([(
            format!("{name}_base64"),
            base64_simd::STANDARD.encode_to_string(bytes),
        )]),
    }
}

pub(crate) fn seconds<S: Serializer>(
    duration: &Option<Duration>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match duration {
        Some(whole) if whole.subsec_nanos() == 0 => whole.as_secs().serialize(serializer),
        other => other.map(|duration| duration.as_secs_f64()).serialize(serializer),
    }
}
