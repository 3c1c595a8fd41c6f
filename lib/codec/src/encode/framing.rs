//! Separates the events that a sink writes to one stream.

use schemars::JsonSchema;
use serde::Deserialize;
use snafu::Snafu;
use vector_gcp_event::Event;

use super::{AsciiChar, EncodeError, Encoder};

/// What separates events in the output.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OutputFramingConfig {
    /// By default a newline follows each event, and a 4-byte length precedes `avro` and `protobuf`.
    method: Option<Method>,
    character_delimited: Option<CharacterDelimited>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Method {
    Bytes,
    NewlineDelimited,
    CharacterDelimited,
    LengthDelimited,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CharacterDelimited {
    /// The character after each event.
    delimiter: AsciiChar,
}

/// What separates events in the output.
#[derive(Clone, Copy, Debug)]
pub enum OutputFraming {
    /// Nothing.
    None,
    /// This byte follows each.
    Delimiter(u8),
    /// Four big-endian bytes of length precede each.
    Length,
}

/// Character-delimited framing without its character.
#[derive(Debug, Snafu)]
#[snafu(display("this method needs `framing.character_delimited.delimiter`"))]
pub struct NoDelimiterError;

impl OutputFramingConfig {
    /// The framing for `encoder`.
    pub fn build(&self, encoder: &Encoder) -> Result<OutputFraming, NoDelimiterError> {
        let usual =
            if encoder.is_binary() { Method::LengthDelimited } else { Method::NewlineDelimited };
        Ok(match self.method.unwrap_or(usual) {
            Method::Bytes => OutputFraming::None,
            Method::NewlineDelimited => OutputFraming::Delimiter(b'\n'),
            Method::CharacterDelimited => OutputFraming::Delimiter(
                self.character_delimited.as_ref().ok_or(NoDelimiterError)?.delimiter.into(),
            ),
            Method::LengthDelimited => OutputFraming::Length,
        })
    }
}

impl OutputFraming {
    /// Appends the framed event, or nothing if it has no encoding.
    pub fn encode(
        self,
        encoder: &Encoder,
        event: &Event,
        out: &mut Vec<u8>,
    ) -> Result<(), EncodeError> {
        let start = out.len();
        self.append(encoder, event, out).inspect_err(|_| out.truncate(start))
    }

    fn append(
        self,
        encoder: &Encoder,
        event: &Event,
        out: &mut Vec<u8>,
    ) -> Result<(), EncodeError> {
        match self {
            Self::None => encoder.encode(event, out)?,
            Self::Delimiter(delimiter) => {
                encoder.encode(event, out)?;
                out.push(delimiter);
            }
            Self::Length => {
                let body = out.len() + 4;
                out.resize(body, 0);
                encoder.encode(event, out)?;
                // An encoder's limit is far below 4 GiB.
                let length = (out.len() - body) as u32;
                out[body - 4..body].copy_from_slice(&length.to_be_bytes());
            }
        }
        Ok(())
    }
}
