//! One log, followed from name to name and, if it is copied, from file to file.
//!
//! A tail outlives its file for a while, and one that comes from a checkpoint begins without a
//! file. [`discovery`](super::discovery) gives it the one in which it goes on.

mod ending;
mod reading;

pub(super) use reading::News;
use std::{
    collections::{BTreeMap, HashMap},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use super::{
    checkpoint::{Account, Checkpoint, Ledger},
    config::Settings,
    content::{Content, unix_nanos},
    discovery::{family, former},
    lines::Cutter,
    mark::Mark,
};

/// How long a tail whose file is gone waits for a copy.
const MOURNING: Duration = Duration::from_secs(60);

/// By rank: of two files of one family, the one with the lower is the earlier.
pub(super) type Tails = BTreeMap<u64, Tail>;

pub(super) struct Tail {
    settings: Arc<Settings>,
    account: Account,
    /// Its mark is how far lines have been handed out.
    pub read: Checkpoint,
    /// The same for a file and its successors.
    pub family: u64,
    pub content: Option<Content>,
    /// It has lost its file, and the neighbours of that have not been searched yet.
    pub is_sought: bool,
    cutter: Option<Box<Cutter>>,
    /// How far to read: the file's end at the last poll.
    goal: u64,
    /// When the file was last seen to be written or rotated, and when it was last rotated.
    changed_at: Instant,
    moved_at: Instant,
    /// When the file was first seen to have bytes, and when it was last seen to be written.
    begun_at: Option<Instant>,
    written_at: Option<Instant>,
    /// Whether `include` matches it.
    is_listed: bool,
    /// Why it cannot be read, as last reported.
    problem: Option<io::Error>,
}

impl Tail {
    /// Adds a tail without a file, ranked last.
    pub fn add<'a>(
        tails: &'a mut Tails,
        read: Checkpoint,
        settings: &Arc<Settings>,
        ledger: &Arc<Ledger>,
        now: Instant,
    ) -> &'a mut Self {
        let rank = next_rank(tails);
        tails.entry(rank).or_insert(Self {
            settings: Arc::clone(settings),
            account: ledger.open(rank, read.clone()),
            family: if settings.config.oldest_first { 0 } else { family(&read.path) },
            read,
            content: None,
            is_sought: true,
            cutter: None,
            goal: 0,
            changed_at: now,
            moved_at: now,
            begun_at: None,
            written_at: None,
            is_listed: true,
            problem: None,
        })
    }

    /// Ranks each live file of which nothing has been read after those that are named for it.
    /// It was truncated unnoticed if they were found later, so what it has now is newer.
    pub fn defer_unread(tails: &mut Tails) {
        let copies = tails
            .iter()
            .flat_map(|(&rank, tail)| former(&tail.read.path).map(move |name| (name, rank)));
        let last: HashMap<_, _> = copies.collect();
        let is_early = |rank: &u64, tail: &mut Self| {
            let is_unread = tail.cutter.as_ref().is_some_and(|cutter| cutter.offset() == 0);
            is_unread
                && tail.content.is_some()
                && !tail.is_rotated()
                && last.get(&tail.read.path) > Some(rank)
        };
        for (_, mut tail) in tails.extract_if(.., is_early).collect::<Vec<_>>() {
            let rank = next_rank(tails);
            tail.account.move_to(rank);
            tails.insert(rank, tail);
        }
    }

    /// What a file must have to continue this tail.
    pub fn evidence(&self) -> Mark {
        let seen = self.cutter.as_ref().map(|cutter| cutter.seen());
        seen.map_or(self.read.mark, |(trail, lines)| trail.mark(lines))
    }

    /// Whether `content` has what was read so far. If so, [`attach`](Self::attach) must follow.
    pub fn goes_on_in(&mut self, content: &mut Content) -> io::Result<bool> {
        if self.read.identity == Some(content.stat.identity) && self.is_finished(content) {
            return Ok(true);
        }
        let Some(trail) = self.evidence().find(content)? else { return Ok(false) };
        let (syntax, lines) = (&self.settings.syntax, self.read.mark.lines);
        self.cutter.get_or_insert_with(|| Box::new(Cutter::new(syntax, trail, lines)));
        self.read.finished_size = None;
        Ok(true)
    }

    pub fn attach(&mut self, content: Content, now: Instant) {
        (self.read.identity, self.read.expires) = (Some(content.stat.identity), None);
        (self.content, self.is_sought, self.goal, self.changed_at) = (Some(content), false, 0, now);
        self.account.record(&self.read);
    }

    /// Notes the name under which `include` matches its file, if any. Returns the one it replaces.
    pub fn list(&mut self, path: Option<&Path>, now: Instant) -> Option<PathBuf> {
        if self.is_listed != path.is_some() {
            (self.is_listed, self.changed_at, self.moved_at) = (path.is_some(), now, now);
        }
        let path = path.filter(|path| path.as_os_str() != self.read.path)?;
        self.content.as_mut()?.path = path.into();
        let former = std::mem::replace(&mut self.read.path, path.into());
        self.account.record(&self.read);
        Some(former)
    }

    /// Notes that another file has taken over from its own.
    pub fn supersede(&mut self, now: Instant) {
        if !self.read.is_rotated {
            (self.read.is_rotated, self.changed_at, self.moved_at) = (true, now, now);
            self.account.record(&self.read);
        }
    }

    /// Keeps the checkpoint for so long, unless it already has a term. Returns whether it had none.
    pub fn expire_in(&mut self, term: Duration) -> bool {
        let is_new = self.read.expires.is_none();
        if is_new {
            self.read.expires = Some(unix_nanos(SystemTime::now() + term));
            self.account.record(&self.read);
        }
        is_new
    }

    fn detach(&mut self) {
        (self.content, self.goal) = (None, 0);
        self.expire_in(MOURNING);
    }

    fn is_rotated(&self) -> bool {
        self.read.is_rotated || !self.is_listed
    }

    fn is_finished(&self, content: &Content) -> bool {
        content.is_gzip && self.read.finished_size == Some(content.stat.size)
    }
}

fn next_rank(tails: &Tails) -> u64 {
    tails.last_key_value().map_or(0, |(last, _)| last + 1)
}
