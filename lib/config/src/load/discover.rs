//! Expands globs and directories into the files to read.

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
};

use snafu::{ResultExt, Snafu, ensure};

use crate::{Diagnostic, Diagnostics, Format, Loader};

const FOLDERS: [&str; 5] = ["sources", "transforms", "sinks", "enrichment_tables", "tests"];

/// Also ends a loop of symbolic links.
const MAX_FOLDER_DEPTH: usize = 8;

#[derive(Debug, Snafu)]
enum DiscoverError {
    #[snafu(display("{} is not a valid glob: {source}", pattern.display()))]
    Pattern { pattern: PathBuf, source: glob::PatternError },
    #[snafu(display("no configuration found at {}; check the path", pattern.display()))]
    NoMatch { pattern: PathBuf },
    #[snafu(display("cannot list {}: {source}", path.display()))]
    List { path: PathBuf, source: io::Error },
    #[snafu(display("{} is more than {MAX_FOLDER_DEPTH} folders deep; check for a link to a parent", path.display()))]
    TooDeep { path: PathBuf },
}

pub(super) struct File {
    pub path: PathBuf,
    pub format: Format,
    /// Where in the tree the file's content belongs: `sinks/out.toml` is `sinks.out`.
    pub keys: Vec<String>,
}

/// The files in groups. Those of one group may each hold a part of the same component.
pub(super) fn groups(loader: &Loader, errors: &mut Diagnostics) -> Vec<Vec<File>> {
    let mut groups = Vec::new();
    for (pattern, format) in &loader.files {
        for path in errors.check(expand(pattern).map_err(Diagnostic::error)).unwrap_or_default() {
            let format = format.or(Format::from_path(&path)).unwrap_or(Format::Toml);
            groups.push(vec![File { path, format, keys: Vec::new() }]);
        }
    }
    for pattern in &loader.dirs {
        groups.extend(
            errors.check(directories(pattern).map_err(Diagnostic::error)).unwrap_or_default(),
        );
    }
    // Globs may overlap, and a file must not conflict with itself.
    let mut seen = HashSet::new();
    for group in &mut groups {
        group.retain(|file| {
            let path = fs::canonicalize(&file.path).unwrap_or_else(|_| file.path.clone());
            seen.insert((path, file.keys.clone()))
        });
    }
    groups
}

fn expand(pattern: &Path) -> Result<Vec<PathBuf>, DiscoverError> {
    // A path that is there, or is hidden by permissions, is left for reading to judge.
    if !matches!(pattern.try_exists(), Ok(false)) {
        return Ok(vec![pattern.to_owned()]);
    }
    let matches = glob::glob(&pattern.to_string_lossy()).context(PatternSnafu { pattern })?;
    let paths: Vec<_> = matches.collect::<Result<_, _>>().map_err(|error| DiscoverError::List {
        path: error.path().to_owned(),
        source: error.into(),
    })?;
    ensure!(!paths.is_empty(), NoMatchSnafu { pattern });
    Ok(paths)
}

fn directories(pattern: &Path) -> Result<Vec<Vec<File>>, DiscoverError> {
    let mut groups = Vec::new();
    for directory in expand(pattern)? {
        groups.push(list(&directory, &[])?);
        for name in FOLDERS {
            let folder = directory.join(name);
            if folder.is_dir() {
                groups.push(list(&folder, &[name.to_owned()])?);
            }
        }
    }
    Ok(groups)
}

fn list(path: &Path, keys: &[String]) -> Result<Vec<File>, DiscoverError> {
    ensure!(keys.len() <= MAX_FOLDER_DEPTH, TooDeepSnafu { path });
    let mut children = fs::read_dir(path)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>())
        .context(ListSnafu { path })?;
    children.sort();
    // As in Vector, only a transform may be spread over folders.
    let descend = keys.first().is_some_and(|section| section == "transforms");
    let mut files = Vec::new();
    for path in children {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let hidden = stem.starts_with('.');
        let keys = if keys.is_empty() { Vec::new() } else { [keys, &[stem]].concat() };
        match Format::from_path(&path) {
            Some(format) if path.is_file() => files.push(File { path, format, keys }),
            _ if descend && !hidden && path.is_dir() => files.extend(list(&path, &keys)?),
            _ => {}
        }
    }
    Ok(files)
}
