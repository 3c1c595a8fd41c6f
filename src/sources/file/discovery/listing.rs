//! Lists the files that `include` and `exclude` select.

use std::{
    cell::OnceCell,
    collections::{HashMap, HashSet},
    fmt::Display,
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use vector_gcp_component::Meter;

use super::{complain, names};
use crate::{
    sources::file::config::Settings, sources::file::content::Content,
    sources::file::content::Identity, sources::file::content::Stat,
};

/// A file that is renamed during a listing can be missed, and its successor would then be read
/// first. So a listing that finds anything new is repeated, up to this many times.
const PASSES: usize = 5;

pub(super) struct Lister {
    settings: Arc<Settings>,
    meter: Meter,
    /// The paths that had a problem in this listing and the one before. Each is reported once.
    troubled: HashSet<PathBuf>,
    troubled_before: HashSet<PathBuf>,
}

#[derive(Default)]
pub(super) struct Listing {
    /// Links give a file several paths.
    pub paths: foldhash::HashMap<Identity, Vec<PathBuf>>,
    by_path: OnceCell<HashMap<PathBuf, Identity>>,
}

impl Lister {
    pub fn new(settings: Arc<Settings>, meter: Meter) -> Self {
        Self { settings, meter, troubled: HashSet::new(), troubled_before: HashSet::new() }
    }

    /// Lists the files, and opens those that are not known.
    pub fn list(&mut self, is_known: impl Fn(&Stat) -> bool) -> (Listing, Vec<Content>) {
        self.troubled_before = std::mem::take(&mut self.troubled);
        let (mut listing, mut found) = (Listing::default(), HashMap::<_, Content>::new());
        for _ in 0..PASSES {
            listing = Listing::default();
            let mut is_steady = true;
            for path in self.paths() {
                let examined = examine(&path).and_then(|stat| {
                    let Some(stat) = stat else { return Ok(()) };
                    listing.paths.entry(stat.identity).or_default().push(path.clone());
                    if !is_known(&stat) && !found.contains_key(&stat.identity) {
                        let content = Content::open(&path)?;
                        is_steady = false;
                        if !is_known(&content.stat) {
                            found.insert(content.stat.identity, content);
                        }
                    }
                    Ok(())
                });
                match examined {
                    Ok(()) => {}
                    Err(error) if error.kind() != io::ErrorKind::NotFound => {
                        self.complain(&path, &error)
                    }
                    Err(_) if !path.is_symlink() => is_steady = false,
                    Err(_) if self.settings.config.ignore_not_found => {}
                    Err(_) => self.complain(
                        &path,
                        &"it is a link that leads nowhere; `ignore_not_found` silences this",
                    ),
                }
            }
            if is_steady {
                break;
            }
        }
        for (identity, content) in &mut found {
            if let Some(path) = listing.path(identity, &content.path) {
                content.path = path.into();
            }
            // For its age. If this fails, so will the first poll, which says so.
            content.refresh().ok();
        }
        (listing, found.into_values().collect())
    }

    pub fn complain(&mut self, path: &Path, problem: &dyn Display) {
        if self.troubled.insert(path.into()) && !self.troubled_before.contains(path) {
            complain(path, problem, &self.meter);
        }
    }

    fn paths(&mut self) -> Vec<PathBuf> {
        let settings = Arc::clone(&self.settings);
        let mut paths = Vec::new();
        for entry in settings
            .config
            .include
            .iter()
            .flat_map(|include| glob::glob(include.0.as_str()))
            .flatten()
        {
            match entry {
                Ok(path)
                    if settings.config.exclude.iter().any(|glob| glob.0.matches_path(&path)) => {}
                Ok(path) => paths.push(path),
                Err(error) => self.complain(error.path(), error.error()),
            }
        }
        paths
    }
}

impl Listing {
    /// A path of the file: `preferred`, if that is one.
    pub fn path(&self, identity: &Identity, preferred: &Path) -> Option<&Path> {
        let paths = self.paths.get(identity)?;
        paths
            .iter()
            .find(|path| path.as_os_str() == preferred)
            .or(paths.first())
            .map(PathBuf::as_path)
    }

    /// Whether a file other than `identity` has the name `path`.
    pub fn has_another(&self, path: &Path, identity: &Identity) -> bool {
        let by_path = self.by_path.get_or_init(|| {
            let pairs = self
                .paths
                .iter()
                .flat_map(|(identity, paths)| paths.iter().map(|path| (path.clone(), *identity)));
            pairs.collect()
        });
        by_path.get(path).is_some_and(|other| other != identity)
    }

    /// Whether it is like `app.log.1` beside `app.log`.
    pub fn has_successor(&self, file: &Content) -> bool {
        names::former(&file.path).any(|name| self.has_another(&name, &file.stat.identity))
    }
}

/// None for a directory. Opening a pipe or a device could block.
fn examine(path: &Path) -> io::Result<Option<Stat>> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() && !metadata.is_dir() {
        return Err(io::Error::other(
            "it is not a regular file; a pipe can feed the `stdin` source",
        ));
    }
    Ok(metadata.is_file().then(|| metadata.into()))
}
