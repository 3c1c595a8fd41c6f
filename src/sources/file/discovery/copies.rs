//! Recognises a new file as the copy of one that has been read: `copytruncate`, `gzip`, or a move
//! to another disk. In doubt it is a new file, since that repeats lines and loses none.

use std::{
    collections::HashMap,
    io,
    time::{Duration, Instant, SystemTime},
};

use crate::sources::file::{
    config::{Fingerprint, Strategy},
    content::{Content, Stat, unix_nanos},
    mark::{Mark, Trail},
    tail::{Tail, Tails},
};

/// How long after a copy was last written its original may yet be truncated or deleted.
const AFTERMATH_SECS: i64 = 2;

/// A file that is older than this is not being copied, but written alongside its twin.
const LONGEST_COPYING: Duration = Duration::from_secs(60);

/// The ranks of the tails that can be told by their content, by the checksum of their first bytes.
pub(super) struct Originals(HashMap<u64, Vec<u64>>);

impl Originals {
    pub fn among(tails: &Tails, fingerprint: &Fingerprint) -> Self {
        let mut by_head = HashMap::<_, Vec<_>>::new();
        for (&rank, tail) in tails.iter().filter(|_| fingerprint.strategy == Strategy::Checksum) {
            let Mark { lines, offset, head, .. } = tail.evidence();
            if lines > fingerprint.lines && offset > fingerprint.ignored_header_bytes {
                by_head.entry(head).or_default().push(rank);
            }
        }
        Self(by_head)
    }

    /// Gives `file` to the tail that it continues. Returns it unless it is, or may become, a copy.
    pub fn offer(&self, mut file: Content, tails: &mut Tails, now: Instant) -> Option<Content> {
        // A file that cannot be read is reported when it is followed.
        let heads =
            if self.0.is_empty() { Vec::new() } else { Mark::heads(&mut file).unwrap_or_default() };
        let mut is_pending = false;
        for rank in heads.iter().rev().filter_map(|head| self.0.get(head)).flatten() {
            let Some(tail) = tails.get_mut(rank) else { continue };
            if tail.is_gone()
                && !is_longer(tail, &file)
                && tail.goes_on_in(&mut file).unwrap_or(false)
            {
                tail.attach(file, now);
                return None;
            }
            is_pending = is_pending
                || (is_being_made(&file.stat) && is_prefix(&mut file, tail).unwrap_or(false));
        }
        (!is_pending).then_some(file)
    }
}

pub(super) fn is_being_made(stat: &Stat) -> bool {
    let now = Duration::from_nanos(unix_nanos(SystemTime::now()));
    let age =
        stat.identity.created.map(|created| now.saturating_sub(Duration::from_nanos(created)));
    (0..=AFTERMATH_SECS).contains(&(now.as_secs() as i64 - stat.changed.0))
        && age < Some(LONGEST_COPYING)
}

/// Whether the deleted file that `tail` still holds has more than `file`.
fn is_longer(tail: &Tail, file: &Content) -> bool {
    tail.content.as_ref().is_some_and(|held| !held.is_gzip && held.end() > file.end())
}

/// Whether `file`, which begins like the file of `tail`, has nothing that that lacks, unless that
/// has just been truncated.
fn is_prefix(file: &mut Content, tail: &mut Tail) -> io::Result<bool> {
    let evidence = tail.evidence();
    let Some(original) = &mut tail.content else { return Ok(false) };
    if file.is_gzip {
        return Ok(true);
    }
    let Some(trail) = Trail::read(file, file.stat.size)? else { return Ok(false) };
    Ok(trail.is_in(original)? || evidence.find(original)?.is_none())
}
