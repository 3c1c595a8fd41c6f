//! Field paths as a config spells them.

use std::{fmt, ops::Deref, str::FromStr};

use schemars::JsonSchema;
use serde::Deserialize;
use snafu::{OptionExt, Snafu};
use vrl::path::{
    OwnedSegment, OwnedTargetPath, OwnedValuePath, PathPrefix, parse_target_path, parse_value_path,
};

/// Text that is not a VRL path.
#[derive(Debug, Snafu)]
#[snafu(display(
    "`{text}` is not a field path: write `a.b` or `a[0]`, and quote unusual names as in `\"a b\".c`"
))]
pub struct PathError {
    text: String,
}

/// The path of a field, such as `user.id` or `tags[0]`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", inline)]
pub struct FieldPath(OwnedValuePath);

impl FieldPath {
    /// The top-level field of this exact name, dots and all.
    pub fn field(name: &str) -> Self {
        Self(OwnedValuePath::single_field(name))
    }

    /// The field's name, if the path goes no deeper than the top level.
    pub fn top_level(&self) -> Option<&str> {
        match self.0.segments.as_slice() {
            [OwnedSegment::Field(name)] => Some(name.as_str()),
            _ => None,
        }
    }
}

impl TryFrom<String> for FieldPath {
    type Error = PathError;

    fn try_from(text: String) -> Result<Self, PathError> {
        parse_value_path(&text).ok().map(Self).context(PathSnafu { text })
    }
}

impl Deref for FieldPath {
    type Target = OwnedValuePath;

    fn deref(&self) -> &OwnedValuePath {
        &self.0
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The path of a field, or `""` for no field.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", inline)]
pub struct OptionalPath(pub Option<FieldPath>);

impl OptionalPath {
    /// The top-level field of this exact name.
    pub fn field(name: &str) -> Self {
        Self(Some(FieldPath::field(name)))
    }
}

impl TryFrom<String> for OptionalPath {
    type Error = PathError;

    fn try_from(text: String) -> Result<Self, PathError> {
        (!text.is_empty()).then(|| text.try_into()).transpose().map(Self)
    }
}

/// The path of a field, or of metadata when it begins with `%`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String", inline)]
pub struct TargetPath(OwnedTargetPath);

impl From<FieldPath> for TargetPath {
    fn from(path: FieldPath) -> Self {
        Self(OwnedTargetPath::event(path.0))
    }
}

impl FromStr for TargetPath {
    type Err = PathError;

    fn from_str(text: &str) -> Result<Self, PathError> {
        parse_target_path(text).ok().map(Self).context(PathSnafu { text })
    }
}

impl TryFrom<String> for TargetPath {
    type Error = PathError;

    fn try_from(text: String) -> Result<Self, PathError> {
        text.parse()
    }
}

impl Deref for TargetPath {
    type Target = OwnedTargetPath;

    fn deref(&self) -> &OwnedTargetPath {
        &self.0
    }
}

impl fmt::Display for TargetPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.prefix {
            PathPrefix::Event => self.0.path.fmt(f),
            PathPrefix::Metadata => self.0.fmt(f),
        }
    }
}
