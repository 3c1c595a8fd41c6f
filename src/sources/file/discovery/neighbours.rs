//! Looks outside `include` for a file that was rotated away unseen, or for its copy.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    fs,
    path::{Path, PathBuf},
};

use super::{Listing, family, identity};
use crate::sources::file::{
    content::{Content, Stat},
    tail::Tails,
};

/// The files beside those that are sought which may continue them, the newest first.
pub(super) fn of_lost(tails: &Tails, listing: &Listing) -> Vec<Content> {
    let (mut identities, mut families) = (HashSet::new(), HashSet::new());
    let mut directories = HashMap::<PathBuf, HashSet<PathBuf>>::new();
    for read in tails.values().filter(|tail| tail.is_sought).map(|tail| &tail.read) {
        identities.extend(read.identity);
        // A log that is reached through a link is rotated where the link leads.
        let real = read.path.is_symlink().then(|| read.path.canonicalize().ok()).flatten();
        for path in real.into_iter().chain([read.path.clone()]) {
            let path = Path::new(".").join(path);
            families.insert(family(&path));
            directories.entry(path.parent().unwrap_or(&path).into()).or_default().insert(path);
        }
    }

    let followed: HashSet<_> = tails.values().filter_map(identity).collect();
    let mut found = HashMap::new();
    for (directory, sought) in directories {
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            let path = entry.path();
            let Some(stat) = entry.metadata().ok().filter(fs::Metadata::is_file).map(Stat::from)
            else {
                continue;
            };
            // A file that kept its name and is not listed was taken out of the config.
            let is_free = !sought.contains(&path)
                && !listing.paths.contains_key(&stat.identity)
                && !followed.contains(&stat.identity);
            if is_free && (identities.contains(&stat.identity) || families.contains(&family(&path)))
            {
                found.extend(Content::open(&path).map(|content| (content.stat.identity, content)));
            }
        }
    }
    let mut found: Vec<_> = found.into_values().collect();
    found.sort_by_key(|content| Reverse(content.stat.modified));
    found
}
