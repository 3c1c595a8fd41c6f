//! The crate as its callers use it.
#![cfg(test)]

mod concealing;
mod digest;
mod exec;
mod formats;
mod loading;
mod parsing;
mod secrecy;
mod variables;

use std::{fmt::Display, fs};

use tempfile::TempDir;
use vector_gcp_config::{Format, Loader, Node};

fn node(text: &str, format: Format) -> Node {
    Node::from_text("test", text, format).unwrap()
}

fn json(node: &Node) -> serde_json::Value {
    node.parse().unwrap()
}

/// A directory of files, in whose text `DIR` stands for the directory.
fn directory(files: &[(&str, &str)]) -> TempDir {
    let directory = TempDir::new().unwrap();
    for (name, text) in files {
        let path = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.replace("DIR", directory.path().to_str().unwrap())).unwrap();
    }
    directory
}

fn loader(directory: &TempDir, pattern: &str) -> Loader {
    Loader {
        files: vec![(directory.path().join(pattern), None)],
        interpolate_env: true,
        resolve_secrets: true,
        ..Loader::default()
    }
}

#[track_caller]
fn assert_shows(report: impl Display, parts: &[&str]) {
    let report = report.to_string();
    for part in parts {
        assert!(report.contains(part), "no {part:?} in\n{report}");
    }
}
