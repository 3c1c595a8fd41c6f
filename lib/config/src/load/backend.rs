//! The places where secrets are kept.

use std::{
    collections::HashMap,
    path::{Component, Path, PathBuf},
};

use serde::Deserialize;
use snafu::{OptionExt, Snafu, ensure};

use super::{
    exec::{Exec, ExecError},
    text::{self, TextError},
};
use crate::{Diagnostic, Node, suggest::advice};

#[derive(Debug, Snafu)]
pub(super) enum SecretError {
    #[snafu(display("there is no such backend; define `secret.{name}`"))]
    NoBackend { name: String },
    #[snafu(transparent)]
    Text { source: TextError },
    #[snafu(transparent)]
    Exec { source: ExecError },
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
    Exec(Exec),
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
            "exec" => Exec::parse(&node).map(Self::Exec),
            other => {
                let error =
                    node.at("type").error(format!("the secret backend `{other}` is not supported"));
                let error = error.with_help(advice(other, &["file", "directory", "exec"]));
                Err(error
                    .with_help("fetch the secrets with an `exec` command, or mount them as files"))
            }
        }
    }

    /// Notes that `key` will be read, and gives the file that holds it, if one does.
    pub fn expect(&mut self, key: &str) -> Option<PathBuf> {
        match self {
            Self::File(file) => Some(file.path.clone()),
            Self::Directory(directory) => directory.path_of(key).ok(),
            Self::Exec(exec) => {
                exec.keys.insert(key.into());
                None
            }
        }
    }

    pub fn read(&mut self, key: &str) -> Result<String, SecretError> {
        let (value, path) = match self {
            Self::File(file) => (file.read(key)?, file.path.clone()),
            Self::Directory(directory) => {
                let path = directory.path_of(key)?;
                let text = text::read(&path)?;
                let trims = directory.remove_trailing_whitespace;
                (if trims { text.trim_end().to_owned() } else { text }, path)
            }
            Self::Exec(exec) => return Ok(exec.read(key)?),
        };
        ensure!(!value.is_empty(), EmptySnafu { path });
        Ok(value)
    }
}

impl File {
    fn read(&mut self, key: &str) -> Result<String, SecretError> {
        let path = &self.path;
        let values = match &mut self.values {
            Some(values) => values,
            unread => unread.insert(
                serde_json::from_str(&text::read(path)?)
                    .map_err(|error| NotJsonSnafu { path, line: error.line() }.build())?,
            ),
        };
        values.get(key).cloned().context(NoKeySnafu { path })
    }
}

impl Directory {
    fn path_of(&self, key: &str) -> Result<PathBuf, SecretError> {
        let mut parts = Path::new(key).components();
        ensure!(parts.all(|part| matches!(part, Component::Normal(_))), OutsideSnafu);
        Ok(self.path.join(key))
    }
}
