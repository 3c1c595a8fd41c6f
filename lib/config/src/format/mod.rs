//! Parses the three file formats into the same tree.

mod json;
mod scalar;
mod toml;
mod yaml;

use std::{path::Path, sync::Arc};

pub(crate) use scalar::plain_scalar;

use crate::{
    Diagnostic, Diagnostics, Node,
    source::{Input, Location, Source},
};

/// Everything that walks the tree recurses, so this bounds the stack.
const MAX_DEPTH: usize = 64;

/// The syntax of a configuration file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// TOML, which is also assumed for a file with an unknown extension.
    Toml,
    /// YAML, with anchors and `<<` merges.
    Yaml,
    /// JSON.
    Json,
}

impl Format {
    /// The format that the extension of `path` stands for.
    pub fn from_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "toml" => Some(Self::Toml),
            "yaml" | "yml" => Some(Self::Yaml),
            "json" => Some(Self::Json),
            _ => None,
        }
    }

    pub(crate) fn parse(self, input: &Input) -> Result<Node, Diagnostic> {
        let mut root = match self {
            Self::Toml => toml::parse(input),
            Self::Yaml => yaml::parse(input),
            Self::Json => json::parse(input),
        }?;
        root.location = input.source.whole();
        root.set_path("");
        input.source.redactions.hide_within(&root, false);
        Ok(root)
    }
}

impl Node {
    /// Parses `text` as it stands, without interpolation or secrets. Diagnostics call it `name`.
    pub fn from_text(name: &str, text: &str, format: Format) -> Result<Node, Diagnostics> {
        Ok(format.parse(&Input::verbatim(Source::new(name, text, false, Arc::default())))?)
    }
}

fn check_depth(depth: usize, location: &Location) -> Result<(), Diagnostic> {
    if depth > MAX_DEPTH {
        return Err(location.error(format!("values are nested more than {MAX_DEPTH} deep")));
    }
    Ok(())
}
