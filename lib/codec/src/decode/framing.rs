//! The `framing` section of a source.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    FrameLimit, Framer,
    prefix::{LengthField, Prefix, Width},
};
use crate::encode::{AsciiChar, NoDelimiterError};

/// How input is cut into frames.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FramingConfig {
    /// What ends a frame; `bytes` makes the whole input one frame.
    #[schemars(extend("default" = "newline_delimited"))]
    method: Method,
    newline_delimited: NewlineDelimited,
    character_delimited: Option<CharacterDelimited>,
    octet_counting: OctetCounting,
    length_delimited: LengthDelimited,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Method {
    Bytes,
    #[default]
    NewlineDelimited,
    CharacterDelimited,
    OctetCounting,
    LengthDelimited,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewlineDelimited {
    /// Longer lines are skipped and counted. Unset, a line over 100 MiB is an error.
    max_length: Option<NonZeroUsize>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CharacterDelimited {
    /// The character between frames.
    delimiter: AsciiChar,
    /// Longer frames are skipped and counted. Unset, a frame over 100 MiB is an error.
    max_length: Option<NonZeroUsize>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OctetCounting {
    /// Longer frames are skipped and counted. Unset, a frame over 100 MiB is an error.
    max_length: Option<NonZeroUsize>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct LengthDelimited {
    /// Longer frames are skipped and counted. Unset, a frame over 100 MiB is an error.
    max_frame_length: Option<NonZeroUsize>,
    /// The bytes that the length takes, from 1 to 8.
    #[schemars(with = "u8", extend("default" = 4))]
    length_field_length: Width,
    /// The bytes before the length, which are left out.
    length_field_offset: u16,
    /// Whether the length's most significant byte comes first.
    length_field_is_big_endian: bool,
}

impl Default for LengthDelimited {
    fn default() -> Self {
        Self {
            max_frame_length: None,
            length_field_length: Width::default(),
            length_field_offset: 0,
            length_field_is_big_endian: true,
        }
    }
}

impl FramingConfig {
    /// The framer for one stream.
    pub fn build(&self) -> Result<Framer, NoDelimiterError> {
        Ok(match self.method {
            Method::Bytes => Framer::new(b"", FrameLimit::Default),
            Method::NewlineDelimited => {
                Framer::new(b"\n", self.newline_delimited.max_length.into())
            }
            Method::CharacterDelimited => {
                let options = self.character_delimited.as_ref().ok_or(NoDelimiterError)?;
                Framer::new(&[options.delimiter.into()], options.max_length.into())
            }
            Method::OctetCounting => {
                Framer::counted(Prefix::Octets, self.octet_counting.max_length.into())
            }
            Method::LengthDelimited => {
                let options = &self.length_delimited;
                let field = LengthField {
                    offset: options.length_field_offset.into(),
                    width: options.length_field_length,
                    is_big_endian: options.length_field_is_big_endian,
                };
                Framer::counted(Prefix::Length(field), options.max_frame_length.into())
            }
        })
    }
}
