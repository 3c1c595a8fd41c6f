//! One log, followed from name to name and, if it is copied, from file to file.
//!
//! A tail outlives its file for a while, and one that comes from a checkpoint begins without a
//! file. [`discovery`](super::discovery) gives it the one in which it goes on.

mod ending;
mod reading;

pub(super) use reading::News;
use std::{
    collections::BTreeMap,
    io,
    path::Path,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use super::{
    checkpoint::{Account, Checkpoint, Ledger},
    config::Settings,
    content::{Content, unix_nanos},
    discovery::family,
    lines::Cutter,
    mark::Mark,
};

/// How long a tail whose file is gone waits for a copy.
const MOURNING: Duration = Duration::from_secs(60);

/// By rank: of two files of one family, the one with the lower is read first.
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
    /// When the file was last seen to be written or renamed, and when it was last renamed.
    changed_at: Instant,
    moved_at: Instant,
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
        let rank = tails.last_key_value().map_or(0, |(last, _)| last + 1);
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
            is_listed: true,
            problem: None,
        })
    }

    /// What a file must have to continue this tail.
    pub fn evidence(&self) -> Mark {
        self.cutter
            .as_ref()
            .map_or(self.read.mark, |cutter| cutter.seen().mark(self.read.mark.lines))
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

    /// Notes the name under which `include` matches its file, if any.
    pub fn list(
        &mut self,
        path: Option<&Path>,
        is_rotated: impl Fn(&Path, &Path) -> bool,
        now: Instant,
    ) {
        let renamed = path.filter(|path| path.as_os_str() != self.read.path);
        if renamed.is_some() || self.is_listed != path.is_some() {
            (self.is_listed, self.changed_at, self.moved_at) = (path.is_some(), now, now);
        }
        if let Some((path, content)) = renamed.zip(self.content.as_mut()) {
            self.read.is_rotated |= is_rotated(&self.read.path, path);
            (self.read.path, content.path) = (path.into(), path.into());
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

    fn is_finished(&self, content: &Content) -> bool {
        content.is_gzip && self.read.finished_size == Some(content.stat.size)
    }
}
