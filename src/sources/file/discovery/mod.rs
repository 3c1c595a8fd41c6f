//! Decides, for each file that `include` matches, which tail it continues or where a new one begins.

mod copies;
mod listing;
mod names;
mod neighbours;

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    fmt::Display,
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use copies::Originals;
use listing::{Lister, Listing};
pub(super) use names::{family, former};
use vector_gcp_component::Meter;

use super::{
    checkpoint::{Checkpoint, Ledger, Past, VectorCheckpoints},
    config::{ReadFrom, Settings},
    content::{Content, Identity, Stat, unix_nanos},
    lines::Cutter,
    mark::Mark,
    tail::{Tail, Tails},
};

/// How long the checkpoint of a file that is missing at start is kept. Its disk may be mounted late.
const ABSENCE: Duration = Duration::from_secs(86_400);

pub(super) struct Discovery {
    settings: Arc<Settings>,
    ledger: Arc<Ledger>,
    lister: Lister,
    scanned_at: Option<Instant>,
    /// Files that were created before this, in Unix nanoseconds, are subject to `read_from`.
    since: u64,
    vector: VectorCheckpoints,
    /// Files whose content is skipped. They are not opened until they are written again.
    dormant: HashMap<Identity, Stat>,
}

pub(super) fn complain(path: &Path, problem: &dyn Display, meter: &Meter) {
    tracing::error!("cannot read {}: {problem}", path.display());
    meter.error("receiving", "reader_failed");
}

impl Discovery {
    /// Adds a tail for each checkpoint.
    pub fn new(
        settings: Arc<Settings>,
        past: Past,
        ledger: Arc<Ledger>,
        meter: Meter,
        tails: &mut Tails,
        now: Instant,
    ) -> Self {
        let Past { since, checkpoints, vector } = past;
        for checkpoint in checkpoints {
            Tail::add(tails, checkpoint, &settings, &ledger, now);
        }
        let lister = Lister::new(Arc::clone(&settings), meter);
        Self { settings, ledger, lister, scanned_at: None, since, vector, dormant: HashMap::new() }
    }

    /// Looks for files if it is time to, and returns whether a tail may have been given one.
    pub fn scan(&mut self, tails: &mut Tails, is_urgent: bool, now: Instant) -> bool {
        let cooldown = Duration::from_millis(self.settings.config.glob_minimum_cooldown_ms.into());
        if !is_urgent && self.scanned_at.is_some_and(|at| now - at < cooldown || now == at) {
            return false;
        }
        let followed: HashSet<_> = tails.values().filter_map(identity).collect();
        let (listing, found) = self.lister.list(|stat| {
            followed.contains(&stat.identity)
                || self.dormant.get(&stat.identity).is_some_and(|then| !stat.is_written_since(then))
        });
        let is_eventful = !found.is_empty() || tails.values().any(|tail| tail.is_sought);
        if is_eventful {
            self.assign(tails, &listing, found, now);
        }
        self.dormant.retain(|identity, _| listing.paths.contains_key(identity));
        tails.values_mut().for_each(|tail| update_name(tail, &listing, is_eventful, now));
        if is_eventful {
            Tail::defer_unread(tails);
        }
        if self.scanned_at.replace(now).is_none() {
            match listing.paths.len() {
                0 => tracing::warn!("no file matches `include` yet"),
                count => tracing::info!("files that match `include`: {count}"),
            }
        }
        is_eventful
    }

    /// The surest claims come first: the same file on disk, then a copy.
    fn assign(
        &mut self,
        tails: &mut Tails,
        listing: &Listing,
        mut found: Vec<Content>,
        now: Instant,
    ) {
        let is_first = self.scanned_at.is_none();
        let mut neighbours = neighbours::of_lost(tails, listing);
        let mut rewritten = HashSet::new();
        let mut lost: HashMap<_, _> = tails
            .values_mut()
            .filter(|tail| tail.content.is_none())
            .filter_map(|tail| Some((tail.read.identity?, tail)))
            .collect();
        for files in [&mut found, &mut neighbours] {
            for mut content in std::mem::take(files) {
                let Some(tail) = lost.remove(&content.stat.identity) else {
                    files.push(content);
                    continue;
                };
                match tail.goes_on_in(&mut content) {
                    Ok(true) => tail.attach(content, now),
                    Ok(false) => {
                        tail.read.identity = None;
                        rewritten.insert(content.stat.identity);
                        files.push(content);
                    }
                    Err(error) => self.lister.complain(&content.path, &error),
                }
            }
        }

        found.sort_by_cached_key(|file| {
            let Stat { modified, identity, .. } = file.stat;
            (!listing.has_successor(file), modified, identity.created, Reverse(file.path.clone()))
        });
        let originals = Originals::among(tails, &self.settings.config.fingerprint);
        let mut found: Vec<_> =
            found.into_iter().filter_map(|file| originals.offer(file, tails, now)).collect();
        neighbours.into_iter().for_each(|file| drop(originals.offer(file, tails, now)));

        let marks = std::mem::take(&mut self.vector).marks(&mut found, &self.settings);
        for (content, mark) in found.into_iter().zip(marks) {
            let mark = mark.or(rewritten.contains(&content.stat.identity).then(Mark::default));
            let path = content.path.clone();
            if let Err(error) = self.begin(content, mark, tails, listing, now) {
                self.lister.complain(&path, &error);
            }
        }
        for tail in tails.values_mut().filter(|tail| tail.is_sought) {
            tail.is_sought = false;
            if tail.expire_in(ABSENCE) && is_first {
                let Checkpoint { path, mark, .. } = &tail.read;
                tracing::info!(
                    "what was {} is not followed any more; it was left after line {}",
                    path.display(),
                    mark.lines
                );
            }
        }
    }

    /// Starts a tail for a file that continues none, at `mark` or else where the options say.
    fn begin(
        &mut self,
        mut content: Content,
        mark: Option<Mark>,
        tails: &mut Tails,
        listing: &Listing,
        now: Instant,
    ) -> io::Result<()> {
        let (Settings { config, syntax, .. }, stat) = (&*self.settings, content.stat);
        let is_rotated = listing.has_successor(&content);
        let is_old = config
            .ignore_older_secs
            .zip(stat.modified.elapsed().ok())
            .is_some_and(|(limit, age)| age > Duration::from_secs(limit));
        let is_from_end = config.read_from == ReadFrom::End
            && self.scanned_at.is_none()
            && stat.identity.created.unwrap_or(unix_nanos(stat.modified)) <= self.since;
        let mark = match (mark, self.dormant.remove(&stat.identity)) {
            (Some(mark), _) => mark,
            (_, Some(then)) if !content.is_gzip && stat.size > then.size => {
                Cutter::skip(syntax, &mut content, then.size)?
            }
            _ if is_old || (is_from_end && content.is_gzip) => {
                self.dormant.insert(stat.identity, stat);
                return Ok(());
            }
            _ if is_from_end => Cutter::skip(syntax, &mut content, stat.size)?,
            // It may be a copy that has only just been begun.
            _ if is_rotated && stat.size == 0 && copies::is_being_made(&stat) => return Ok(()),
            _ => Mark::default(),
        };
        let (path, identity) = (content.path.clone(), Some(stat.identity));
        let read = Checkpoint { path, identity, mark, is_rotated, ..Checkpoint::default() };
        let tail = Tail::add(tails, read, &self.settings, &self.ledger, now);
        if tail.goes_on_in(&mut content)? {
            tail.attach(content, now);
        }
        Ok(())
    }
}

fn identity(tail: &Tail) -> Option<Identity> {
    tail.content.as_ref().map(|content| content.stat.identity)
}

/// Tells a tail what its file is called now, and whether another has taken over from it.
fn update_name(tail: &mut Tail, listing: &Listing, has_new_files: bool, now: Instant) {
    let Some(identity) = identity(tail) else { return };
    let former = tail.list(listing.path(&identity, &tail.read.path), now);
    let may_have_successor = has_new_files || former.is_some();
    let was_rotated = |name: PathBuf| {
        family(&name) == family(&tail.read.path) || listing.has_another(&name, &identity)
    };
    if former.is_some_and(was_rotated)
        || tail
            .content
            .as_ref()
            .is_some_and(|file| may_have_successor && listing.has_successor(file))
    {
        tail.supersede(now);
    }
}
