//! Values that must stay out of logs and errors.

use std::{borrow::Cow, convert::Infallible, fmt, path::Path, str::FromStr};

use crate::text::written_as_text;

pub(crate) const REDACTED: &str = "<redacted>";

/// A string that `Debug` hides. Serializing writes it in full, so that options round-trip.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

written_as_text!(Secret, Secret::expose);

impl Secret {
    /// The value itself.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl FromStr for Secret {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(text.into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(REDACTED)
    }
}

/// The path of a key, safe to show even when the key itself was given in its place.
pub(crate) fn shown(path: &Path) -> Cow<'_, str> {
    let text = path.to_string_lossy();
    if text.len() > 512 || text.contains(['"', '\n']) || text.contains("-----") {
        "<inline text>".into()
    } else {
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unquoted_number_is_refused_without_being_repeated() {
        let error = serde_json::from_str::<Secret>("987654").unwrap_err().to_string();
        assert!(error.contains("quotes") && !error.contains("987654"), "{error}");
    }

    #[test]
    fn a_key_in_the_place_of_its_path_is_hidden() {
        assert_eq!(shown(Path::new("/etc/key.json")), "/etc/key.json");
        assert_eq!(shown(Path::new(r#"{"refresh_token":"x"}"#)), "<inline text>");
    }
}
