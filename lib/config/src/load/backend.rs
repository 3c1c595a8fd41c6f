//! The places where secrets are kept.

use std::{
    collections::HashMap,
    path::{Component, Path, PathBuf},
};

use serde::Deserialize;
use snafu::{OptionExt, Snafu, ensure};

use super::text::{self, TextError};
use crate::{Diagnostic, Node, suggest::advice};

#[derive(Debug, Snafu)]
pub(super) enum SecretError {
    #[snafu(display("there is no such backend; define `secret.{name}`"))]
    NoBackend { name: String },
    #[snafu(transparent)]
    Text { source: TextError },
    // The parser's own message may quote a value.
    #[snafu(display("{}:{line} must be a JSON object of strings", path.display()))]
    NotJson { path: PathBuf, line: usize },
    #[snafu(display("{} has no such key", path.display()))]
    NoKey { path: PathBuf },
    #[snafu(display("its value in {} is empty", path.display()))]
    Empty { path: PathBuf },
    #[snafu(display("the key must name a file inside the backend's directory"))]
    Outside,
}

pub(super) enum Backend {
    File(File),
    Directory(Directory),
}

#[derive(Deserialize)]
pub(super) struct File {
    path: PathBuf,
    /// Read once, so that a rotation cannot give a user name from before it and a password from
    /// after.
    #[serde(skip)]
    values: Option<HashMap<String, String>>,
}

#[derive(Deserialize)]
pub(super) struct Directory {
    path: PathBuf,
    #[serde(default)]
    remove_trailing_whitespace: bool,
}

impl Backend {
    pub fn parse(mut node: Node) -> Result<Self, Diagnostic> {
        #[derive(Deserialize)]
        struct Kind {
            r#type: String,
        }
        match node.extract::<Kind>()?.r#type.as_str() {
            "file" => node.parse().map(Self::File),
            "directory" => node.parse().map(Self::Directory),
            other => {
                let error =
                    node.at("type").error(format!("the secret backend `{other}` is not supported"));
                let error = error.with_help(advice(other, &["file", "directory"]));
                Err(error.with_help("write or mount the secrets as files before starting"))
            }
        }
    }

    /// The file that holds `key`.
    pub fn path(&self, key: &str) -> Result<PathBuf, SecretError> {
        match self {
            Self::File(file) => Ok(file.path.clone()),
            Self::Directory(directory) => {
                ensure!(
                    Path::new(key).components().all(|part| matches!(part, Component::Normal(_))),
                    OutsideSnafu
                );
                Ok(directory.path.join(key))
            }
        }
    }

    pub fn read(&mut self, key: &str) -> Result<String, SecretError> {
        let path = &self.path(key)?;
        let value = match self {
            Self::File(File { values, .. }) => {
                let values = match values {
                    Some(values) => values,
                    None => values.insert(
                        serde_json::from_str(&text::read(path)?)
                            .map_err(|error| NotJsonSnafu { path, line: error.line() }.build())?,
                    ),
                };
                values.get(key).context(NoKeySnafu { path })?.clone()
            }
            Self::Directory(directory) if directory.remove_trailing_whitespace => {
                text::read(path)?.trim_end().to_owned()
            }
            Self::Directory(_) => text::read(path)?,
        };
        ensure!(!value.is_empty(), EmptySnafu { path });
        Ok(value)
    }
}
