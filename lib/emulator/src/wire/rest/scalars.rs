//! The values that protobuf's JSON mapping spells in its own way.

use std::{borrow::Cow, collections::BTreeMap, fmt::Display, str::FromStr};

use bytes::Bytes;
use serde::{Deserialize, Deserializer, de::Error};

use crate::Status;

pub type Map = BTreeMap<String, String>;

#[derive(Deserialize)]
struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);

/// Bytes in base64, of either alphabet, padded or not.
#[derive(Default)]
pub struct Base64(pub Bytes);

impl<'de> Deserialize<'de> for Base64 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Borrowed(text) = Borrowed::deserialize(deserializer)?;
        let text = text.trim_end_matches('=');
        base64_simd::STANDARD_NO_PAD
            .decode_to_vec(text)
            .or_else(|_| base64_simd::URL_SAFE_NO_PAD.decode_to_vec(text))
            .map(|bytes| Self(bytes.into()))
            .map_err(|_| D::Error::custom("expected base64"))
    }
}

/// A timestamp or a duration, which are both written as strings.
pub struct Text<T>(pub T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Text<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Borrowed(text) = Borrowed::deserialize(deserializer)?;
        text.parse().map(Self).map_err(D::Error::custom)
    }
}

/// An enum's value, by number or by name.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum Enum {
    Number(i32),
    Name(String),
}

impl Default for Enum {
    fn default() -> Self {
        Self::Number(0)
    }
}

impl Enum {
    pub fn number<E: Into<i32>>(self, by_name: fn(&str) -> Option<E>) -> Result<i32, Status> {
        match self {
            Self::Number(number) => Ok(number),
            Self::Name(name) => by_name(&name)
                .map(Into::into)
                .ok_or_else(|| Status::invalid(format!("{name:?} is no value of its enum."))),
        }
    }
}
