//! The options that `console` and `file` share.

use schemars::JsonSchema;
use serde::Deserialize;
use vector_gcp_codec::encode::{Encoder, EncodingConfig, OutputFraming, OutputFramingConfig};
use vector_gcp_component::Options;
use vector_gcp_config::{Diagnostic, Payload};

use crate::sinks::{
    encoding,
    held::{HoldOptions, Place},
    letter::Seal,
};

#[derive(Debug, Deserialize, JsonSchema)]
pub struct StreamConfig {
    encoding: EncodingConfig,
    #[serde(default)]
    framing: OutputFramingConfig,
    /// What happens to an event that cannot be encoded or has no usable path: `hold` keeps it in
    /// `data_dir` unless its sender can be told, `drop` logs and counts it, and `fail` leaves it
    /// unacknowledged.
    #[serde(default)]
    #[schemars(extend("default" = "hold"))]
    on_failure: OnFailure,
    #[serde(default)]
    hold: HoldOptions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "StreamOnFailure")]
pub(super) enum OnFailure {
    #[default]
    Hold,
    Drop,
    Fail,
}

/// How an event becomes bytes.
pub struct Format {
    pub encoder: Encoder,
    pub framing: OutputFraming,
}

/// What becomes of an event at fault.
#[derive(Clone)]
pub(super) struct Policy {
    pub on_failure: OnFailure,
    pub place: Place,
}

pub(super) fn load(options: &mut Options<'_>) -> Result<(Format, Policy, Seal), Diagnostic> {
    let StreamConfig { encoding, framing, on_failure, hold } = encoding::extract(options)?;
    let encoder = options.at("encoding", encoding.build(&options.globals.log_schema))?;
    let framing = options.at("framing", framing.build(&encoder))?;
    // Its letters hold events, and never what a codec wrote.
    let seal = Seal { secrets: options.globals.invocation.secrets.clone(), payload: Payload::Text };
    let place = Place::new(options.globals, hold);
    Ok((Format { encoder, framing }, Policy { on_failure, place }, seal))
}
