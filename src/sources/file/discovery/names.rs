//! What a file's name says about rotation.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

const SEPARATORS: [char; 3] = ['.', '-', '_'];

/// The path without the numbers, dates and endings that rotation adds.
pub(super) fn stem(path: &Path) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let (mut rest, mut kept) = (&*name, Vec::new());
    while let Some(at) = rest.rfind(SEPARATORS).filter(|at| *at > 0) {
        let word = &rest[at + 1..];
        let is_number = word.starts_with(char::is_numeric)
            && word.chars().all(|c| c.is_numeric() || "TZ:".contains(c));
        if !is_number && word != "gz" && word != "old" {
            kept.push(&rest[at..]);
        }
        rest = &rest[..at];
    }
    path.with_file_name(kept.into_iter().chain([rest]).rev().collect::<String>())
}

/// The same for a file and the names that rotation gives it.
pub fn family(path: &Path) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(stem(path))
}

pub(super) fn is_numbered(path: &Path) -> bool {
    stem(path) != path
}

/// Whether `path` is `other` with something appended.
pub(super) fn extends(path: &Path, other: &Path) -> bool {
    path.as_os_str().as_bytes().starts_with(other.as_os_str().as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rotated_names_are_of_one_family_and_other_names_are_not() {
        let is_related = |name: &str| family(Path::new(name)) == family(Path::new("a/app.log"));
        for name in [
            "a/app.log.1",
            "a/app.log.2.gz",
            "a/app.log-20250303",
            "a/app-2025-03-03T08-15-01.000.log",
            "a/app.log.old",
        ] {
            assert!(is_related(name), "{name}");
        }
        for name in ["b/app.log", "a/app2.log", "a/app-web.log", "a/app.err"] {
            assert!(!is_related(name), "{name}");
        }
    }
}
