//! Bytes as base64 text, for `#[serde(with = "…")]`.

use base64_simd::STANDARD;
use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serializer, de::Error};

/// Writes standard base64, padded.
pub fn serialize<S: Serializer>(bytes: &Bytes, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&STANDARD.encode_to_string(bytes))
}

/// Reads standard base64, padded.
pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Bytes, D::Error> {
    let decoded = STANDARD.decode_to_vec(String::deserialize(deserializer)?);
    decoded.map(Bytes::from).map_err(|_| Error::custom("expected base64"))
}
