//! Decides which lines are logged, and what is said of the others. It has no clock and no I/O.

use std::{
    collections::HashMap,
    hash::Hash,
    time::{Duration, Instant},
};

/// Past this many open windows, further kinds of line share one.
const MAX_WINDOWS: usize = 4096;

/// At most `lines` in each `period`.
#[derive(Clone, Copy)]
pub(super) struct Rate {
    pub lines: u64,
    pub period: Duration,
}

/// Something to tell the reader about the lines that are like `sample`.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Notice<S> {
    Began { sample: S },
    Suppressed { sample: S, lines: u64 },
}

/// Limits each kind of line, `K`, by itself.
pub(super) struct Limit<K, S> {
    windows: HashMap<Option<K>, Window<S>>,
    notices: Vec<Notice<S>>,
}

struct Window<S> {
    began: Instant,
    rate: Rate,
    lines: u64,
    /// The first line that was suppressed.
    sample: Option<S>,
    /// Whether the reader knows that suppression has begun. A flood is announced once.
    is_announced: bool,
}

impl<S> Window<S> {
    fn new(began: Instant, rate: Rate, is_announced: bool) -> Self {
        Self { began, rate, lines: 0, sample: None, is_announced }
    }

    fn left(&self, now: Instant) -> Duration {
        self.rate.period.saturating_sub(now.duration_since(self.began))
    }

    fn close(&mut self) -> Option<Notice<S>> {
        Some(Notice::Suppressed {
            sample: self.sample.take()?,
            lines: self.lines - self.rate.lines,
        })
    }

    /// Closes the window if its time is up. After a flood the next opens at once.
    fn advance(&mut self, now: Instant, notices: &mut Vec<Notice<S>>) -> bool {
        if !self.left(now).is_zero() {
            return true;
        }
        let Some(notice) = self.close() else { return false };
        notices.push(notice);
        *self = Self::new(now, self.rate, true);
        true
    }
}

impl<K: Eq + Hash, S: Clone> Limit<K, S> {
    pub fn new() -> Self {
        Self { windows: HashMap::new(), notices: Vec::new() }
    }

    /// Whether a line may be logged. `sample` is called for the first of a window that may not.
    pub fn admit(&mut self, kind: K, rate: Rate, now: Instant, sample: impl FnOnce() -> S) -> bool {
        let mut kind = Some(kind);
        if self.windows.len() >= MAX_WINDOWS && !self.windows.contains_key(&kind) {
            kind = None;
        }
        let window = self.windows.entry(kind).or_insert_with(|| Window::new(now, rate, false));
        if !window.advance(now, &mut self.notices) {
            *window = Window::new(now, rate, false);
        }
        if window.lines == 0 {
            // A period runs from its first line, so that two lines are never closer than it says.
            (window.began, window.rate) = (now, rate);
        }
        window.lines += 1;
        if window.lines <= window.rate.lines {
            return true;
        }
        let sample = window.sample.get_or_insert_with(sample);
        if !std::mem::replace(&mut window.is_announced, true) {
            self.notices.push(Notice::Began { sample: sample.clone() });
        }
        false
    }

    /// Closes the windows whose time is up, and returns how long until the next that has
    /// suppressed lines to report.
    pub fn handle_timeout(&mut self, now: Instant) -> Option<Duration> {
        self.windows.retain(|_, window| window.advance(now, &mut self.notices));
        let flooded = self.windows.values().filter(|window| window.sample.is_some());
        flooded.map(|window| window.left(now)).min()
    }

    /// Closes every window.
    pub fn finish(&mut self) {
        self.notices.extend(self.windows.drain().filter_map(|(_, mut window)| window.close()));
    }

    pub fn take_notices(&mut self) -> Vec<Notice<S>> {
        std::mem::take(&mut self.notices)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);
    const RATE: Rate = Rate { lines: 2, period: Duration::from_secs(10) };

    fn logged(limit: &mut Limit<usize, usize>, kind: usize, lines: usize, now: Instant) -> usize {
        (0..lines).filter(|_| limit.admit(kind, RATE, now, || kind)).count()
    }

    #[test]
    fn a_flood_is_announced_and_counted_even_if_no_line_follows() {
        let (mut limit, start) = (Limit::new(), Instant::now());
        assert_eq!(logged(&mut limit, 1, 7, start), 2);
        assert_eq!(logged(&mut limit, 2, 2, start), 2, "another kind has its own share");
        assert_eq!(limit.handle_timeout(start + SECOND), Some(9 * SECOND));
        assert_eq!(limit.take_notices(), [Notice::Began { sample: 1 }]);
        assert_eq!(limit.handle_timeout(start + 10 * SECOND), None);
        assert_eq!(limit.take_notices(), [Notice::Suppressed { sample: 1, lines: 5 }]);
        limit.handle_timeout(start + 20 * SECOND);
        assert!(limit.windows.is_empty() && limit.take_notices().is_empty());
    }

    #[test]
    fn a_long_flood_is_announced_once_and_counted_for_each_period() {
        let (mut limit, start) = (Limit::new(), Instant::now());
        assert_eq!(logged(&mut limit, 1, 3, start), 2);
        assert_eq!(logged(&mut limit, 1, 4, start + 10 * SECOND), 2);
        limit.finish();
        let suppressed = |lines| Notice::Suppressed { sample: 1, lines };
        assert_eq!(
            limit.take_notices(),
            [Notice::Began { sample: 1 }, suppressed(1), suppressed(2)]
        );
    }

    #[test]
    fn kinds_past_the_bound_share_one_window() {
        let (mut limit, now) = (Limit::new(), Instant::now());
        let lines: usize = (0..2 * MAX_WINDOWS).map(|kind| logged(&mut limit, kind, 1, now)).sum();
        assert_eq!((lines, limit.windows.len()), (MAX_WINDOWS + 2, MAX_WINDOWS + 1));
    }

    #[test]
    fn the_longest_period_does_not_overflow() {
        let (mut limit, now) = (Limit::new(), Instant::now());
        let rate = Rate { lines: 1, period: Duration::MAX };
        assert_eq!([(); 2].map(|()| limit.admit(1, rate, now, || 1)), [true, false]);
        assert_eq!(limit.handle_timeout(now), Some(Duration::MAX));
    }
}
