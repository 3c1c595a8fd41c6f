//! A delimiter or a quote, as options spell it.

use schemars::JsonSchema;
use serde::Deserialize;

/// One ASCII character.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", inline)]
pub struct AsciiChar(pub(super) u8);

impl TryFrom<String> for AsciiChar {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.as_bytes() {
            [byte] => Ok(Self(*byte)),
            _ => Err("expected one ASCII character"),
        }
    }
}

impl From<AsciiChar> for u8 {
    fn from(character: AsciiChar) -> u8 {
        character.0
    }
}
