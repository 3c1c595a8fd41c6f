//! Project identifiers.

use std::{fmt, str::FromStr};

use snafu::{Snafu, ensure};

use crate::text::written_as_text;

/// A project's id or number, safe to put in a resource name or URL path as it is.
///
/// The check is loose because domain-scoped ids (`example.com:project`) and emulators allow more
/// than new projects do.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ProjectId(String);

written_as_text!(ProjectId, ProjectId::as_str);

/// The text is not a [`ProjectId`].
#[derive(Clone, Debug, PartialEq, Eq, Snafu)]
#[snafu(display(
    "{text:?} is not a project id: give the id or number alone, such as `my-project`, \
     in letters, digits and `-_.:`"
))]
pub struct ProjectIdError {
    text: String,
}

impl ProjectId {
    /// The id as written.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for ProjectId {
    type Err = ProjectIdError;

    fn from_str(text: &str) -> Result<Self, ProjectIdError> {
        let valid = text.len() <= 255
            && text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c));
        ensure!(valid, ProjectIdSnafu { text });
        Ok(Self(text.to_owned()))
    }
}

impl fmt::Display for ProjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_cannot_change_the_shape_of_a_name() {
        for good in ["p", "my-project", "123456", "example.com:project"] {
            assert_eq!(good.parse::<ProjectId>().unwrap().as_str(), good);
        }
        for bad in ["", "..", "projects/p", "a b", "a?b", "a%2Fb", "é"] {
            assert!(bad.parse::<ProjectId>().is_err(), "{bad}");
        }
    }
}
