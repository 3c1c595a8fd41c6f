//! What a file's name says about rotation.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    path::{Path, PathBuf},
};

const SEPARATORS: [char; 3] = ['.', '-', '_'];

/// The same for a file and the names that rotation gives it.
pub fn family(path: &Path) -> u64 {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let words: Vec<_> = name.split(SEPARATORS).filter(|word| !is_added(word)).collect();
    BuildHasherDefault::<DefaultHasher>::default().hash_one((path.parent(), words))
}

/// The names that it may have had before it was rotated: `app.log.2` and `app.log` for `app.log.2.gz`.
pub fn former(path: &Path) -> impl Iterator<Item = PathBuf> {
    let shorten = |path: &Path| {
        let (rest, word) = path.file_name()?.to_str()?.rsplit_once(SEPARATORS)?;
        (is_added(word) && !rest.is_empty()).then(|| path.with_file_name(rest))
    };
    std::iter::successors(shorten(path), move |path| shorten(path))
}

/// Whether a word of a name is a number, a part of a date or an ending that rotation adds.
fn is_added(word: &str) -> bool {
    let is_number = word.starts_with(char::is_numeric)
        && word.chars().all(|c| c.is_numeric() || "TZ:".contains(c));
    is_number || word == "gz" || word == "old"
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
