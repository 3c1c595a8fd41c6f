//! How a tail notices that its file has grown or been truncated, and reads on.

use std::{io, time::Instant};

use vector_gcp_component::Meter;

use super::Tail;
use crate::{
    sources::file::discovery::complain,
    sources::file::lines::Cut,
    sources::file::lines::Ending,
    sources::file::parcels::{Packer, Parcel},
};

/// What a poll has seen, from the least to the most urgent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum News {
    None,
    Written,
    /// The file was renamed, deleted or truncated, so another may have appeared. A file that
    /// has its first bytes may have been truncated too, as nothing would show that.
    Rotated,
}

impl Tail {
    /// Looks at the file, and sets how far to read.
    pub fn poll(&mut self, now: Instant, meter: &Meter) -> News {
        let news = self.look(now).unwrap_or_else(|error| {
            self.fail(error, meter);
            News::None
        });
        if self.is_sought { News::Rotated } else { news }
    }

    /// Whether there are bytes before the goal.
    pub fn is_behind(&self) -> bool {
        self.cutter.as_ref().is_some_and(|cutter| cutter.offset() < self.goal)
    }

    /// Reads one piece if it is behind, or else hands out what `ending` finishes.
    pub fn turn(&mut self, ending: Ending, packer: &Packer) -> Vec<Parcel> {
        let mut cuts = Vec::new();
        match self.advance(ending, &mut cuts) {
            Ok(()) => self.problem = None,
            Err(error) => self.fail(error, &packer.meter),
        }
        self.read.mark = cuts.last().map_or(self.read.mark, |cut| cut.to);
        let parcels =
            cuts.into_iter().filter_map(|cut| packer.pack(cut, &self.read.path, &self.account));
        let parcels = parcels.collect();
        self.account.record(&self.read);
        parcels
    }

    fn look(&mut self, now: Instant) -> io::Result<News> {
        let Some(content) = &mut self.content else { return Ok(News::None) };
        let before = content.stat;
        content.refresh()?;
        let is_written = content.stat.is_written_since(&before);
        let has_left = content.stat != before && self.is_listed && !content.is_at_its_path();
        if content.stat.size > 0 {
            self.begun_at.get_or_insert(now);
        }
        if is_written {
            self.written_at = Some(now);
            (self.changed_at, self.read.finished_size) = (now, None);
            match &self.cutter {
                Some(cutter) if cutter.seen().0.is_in(content)? => {}
                Some(_) => self.lose_to_truncation(),
                None => self.lose(),
            }
        }
        if let Some(content) = &self.content {
            // What is wrong with the content stays wrong until it changes.
            let is_stuck = !is_written
                && self.problem.as_ref().is_some_and(|error| error.raw_os_error().is_none());
            self.goal = if is_stuck || self.is_finished(content) { 0 } else { content.end() };
        }
        let has_begun = match (&mut self.cutter, &mut self.content) {
            (Some(cutter), Some(content)) => cutter.preview(content)?,
            _ => false,
        };
        Ok(match (has_left || has_begun, is_written) {
            (true, _) => News::Rotated,
            (_, true) => News::Written,
            _ => News::None,
        })
    }

    fn advance(&mut self, mut ending: Ending, cuts: &mut Vec<Cut>) -> io::Result<()> {
        let is_behind = self.is_behind();
        let Some(cutter) = &mut self.cutter else { return Ok(()) };
        let Some(content) = self.content.as_mut().filter(|_| is_behind) else {
            return cutter.cut(ending, cuts);
        };
        let (offset, (seen, _)) = (cutter.offset(), cutter.seen());
        let is_at_end = cutter.read(content, self.goal)? == 0;
        // Checked after the read, since the file may be truncated and regrow at any moment.
        let is_same = if content.is_gzip { Ok(true) } else { seen.is_in(content) };
        if !matches!(is_same, Ok(true)) {
            cutter.unread(offset);
            return is_same.map(|_| self.lose_to_truncation());
        }
        ending = if is_at_end && content.is_gzip { Ending::File } else { Ending::Nothing };
        cutter.cut(ending, cuts).inspect_err(|_| cutter.unread(offset))?;
        if is_at_end {
            self.goal = 0;
            self.read.finished_size = content.is_gzip.then_some(content.stat.size);
        }
        Ok(())
    }

    fn lose(&mut self) {
        self.is_sought = true;
        self.detach();
    }

    fn lose_to_truncation(&mut self) {
        tracing::info!("{} was truncated: reading it from the beginning", self.read.path.display());
        self.read.identity = None;
        self.lose();
    }

    fn fail(&mut self, error: io::Error, meter: &Meter) {
        if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::StaleNetworkFileHandle) {
            return self.lose();
        }
        self.goal = 0;
        if self.problem.as_ref().is_none_or(|known| known.kind() != error.kind()) {
            let cut_short = "its gzip data is cut short; reading goes on if it grows";
            let is_cut_short = error.kind() == io::ErrorKind::UnexpectedEof;
            complain(&self.read.path, if is_cut_short { &cut_short } else { &error }, meter);
        }
        self.problem = Some(error);
    }
}
