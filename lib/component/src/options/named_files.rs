//! The files that configs name, for `--watch-config`.

use std::{
    collections::BTreeSet,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

/// A set of paths that only grows. Clones are the same one.
#[derive(Clone, Debug, Default)]
pub struct NamedFiles(Arc<Mutex<BTreeSet<PathBuf>>>);

impl NamedFiles {
    /// Adds paths, which need not exist.
    pub fn add(&self, paths: &[PathBuf]) {
        self.lock().extend(paths.iter().cloned());
    }

    /// Every path so far.
    pub fn all(&self) -> BTreeSet<PathBuf> {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeSet<PathBuf>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
