//! When a tail stops waiting for more: to send what is unfinished, to close its file or delete it.

use std::{
    fs, io,
    time::{Duration, Instant, SystemTime},
};

use super::Tail;
use crate::sources::file::{
    content::{Stat, unix_nanos},
    lines::Ending,
    mark::Trail,
};

/// How long a rotated or deleted file must be left alone before its last line counts as whole.
const GRACE: Duration = Duration::from_secs(3);

/// How long a file that was renamed out of `include` is left open for a writer that has not moved on.
const LINGER: Duration = Duration::from_secs(60);

impl Tail {
    /// What to stop waiting for, given that the last poll was at `now`.
    pub fn ending(&self, now: Instant, is_stopping: bool) -> Ending {
        let quiet = now - self.changed_at;
        let multiline = self.settings.syntax.multiline.as_ref();
        let ending = if self.problem.is_some() && self.content.is_some() {
            Ending::Nothing
        } else if self.content.is_none()
            || (is_stopping && self.is_gone())
            || (self.is_rotated() && quiet >= GRACE)
            || self.is_overdue(now)
            || self.settings.remove_after.is_some_and(|term| quiet >= term.max(GRACE))
        {
            Ending::File
        } else if multiline.is_some_and(|multiline| quiet >= multiline.timeout()) {
            Ending::Group
        } else {
            Ending::Nothing
        };
        if self.awaits(ending) { ending } else { Ending::Nothing }
    }

    /// Whether its successors should wait for its last line. A file that goes on being written
    /// does not hold them up for long.
    pub fn holds_up(&self, now: Instant) -> bool {
        self.is_rotated() && now - self.moved_at < 2 * GRACE && self.awaits(Ending::File)
    }

    /// When it was last seen to be written, unless later files must wait for it regardless.
    pub fn live_until(&self) -> Option<Instant> {
        self.written_at.filter(|_| !self.is_rotated() && !self.settings.config.oldest_first)
    }

    /// Whether it began too early to have taken over from a file that was live until then.
    pub fn overlaps(&self, live_until: Option<Instant>) -> bool {
        self.begun_at.zip(live_until).is_some_and(|(begun, until)| begun + GRACE <= until)
    }

    /// Whether the next start could not read what is left of it.
    pub fn is_gone(&self) -> bool {
        self.content.as_ref().is_none_or(|content| content.stat.is_deleted)
    }

    /// Closes or deletes the file if its time has come, and returns whether the tail is still of use.
    pub fn retire(&mut self, now: Instant) -> bool {
        let quiet = now - self.changed_at;
        let is_read = !self.is_behind() && !self.awaits(Ending::File);
        let is_done = || is_read && self.account.is_settled();
        let is_over = match &self.content {
            None => {
                !self.is_sought
                    && self.read.expires <= Some(unix_nanos(SystemTime::now()))
                    && is_done()
            }
            Some(_) if self.is_listed => {
                let is_due = self.settings.remove_after.is_some_and(|term| quiet >= term);
                is_due && self.problem.is_none() && is_done() && self.remove()
            }
            Some(content) => {
                let is_left = match self.settings.config.rotate_wait_secs {
                    _ if content.stat.is_deleted && quiet >= GRACE => {
                        is_done() || self.problem.is_some()
                    }
                    None => quiet >= LINGER && is_done(),
                    Some(_) => false,
                };
                if self.is_overdue(now) && self.is_behind() {
                    tracing::warn!(
                        "`rotate_wait_secs` has passed: the rest of what was {} is not read",
                        self.read.path.display()
                    );
                }
                if is_left || self.is_overdue(now) {
                    self.detach();
                }
                false
            }
        };
        if is_over {
            self.account.forget();
        }
        !is_over
    }

    /// Moves the checkpoint up to the line that failed, if one did.
    pub fn close(&mut self) -> io::Result<()> {
        if let Some((failure, content)) = self.account.first_failure().zip(self.content.as_mut())
            && let Some(trail) = Trail::read(content, failure.offset)?
            && failure.to.find(content)?.is_some()
            && failure.offset > failure.from.offset
        {
            self.account.sent(trail.mark(failure.line - 1), failure.to);
            self.account.settled(failure.from, failure.to);
        }
        if self.is_gone() {
            self.detach();
        }
        Ok(())
    }

    fn awaits(&self, ending: Ending) -> bool {
        self.cutter.as_ref().is_some_and(|cutter| cutter.awaits(ending))
    }

    fn is_overdue(&self, now: Instant) -> bool {
        let wait = self.settings.config.rotate_wait_secs;
        !self.is_listed && wait.is_some_and(|wait| (now - self.moved_at).as_secs() >= wait)
    }

    /// Deletes the file, and returns whether nothing was written to it meanwhile.
    fn remove(&mut self) -> bool {
        let Some(content) = &mut self.content else { return false };
        let before = content.stat;
        if Stat::of(&content.path).ok() != Some(before) {
            return false;
        }
        if let Err(error) = fs::remove_file(&content.path) {
            tracing::error!(
                "cannot delete {} as `remove_after_secs` asks: {error}",
                content.path.display()
            );
            self.problem = Some(error);
            return false;
        }
        content.refresh().is_err() || !content.stat.is_written_since(&before)
    }
}
