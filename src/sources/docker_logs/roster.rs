//! Which containers are being read, and which are to be.
//!
//! What the engine reports is only a reason to look: a reader asks for the container's state
//! itself. So reports may come twice, late or out of order, and a list makes up for lost ones.

use std::collections::{HashMap, HashSet, VecDeque};

use super::ledger::Id;

/// What a reader found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It is selected, and its log has been read for now.
    Read,
    /// The filters leave it out, or its log driver keeps nothing to read.
    Ignored,
    /// It no longer exists.
    Removed,
    /// The reader was stopped before it knew.
    Undecided,
}

/// A container to start a reader for.
#[derive(Debug, PartialEq, Eq)]
pub struct Assignment {
    pub id: Id,
    /// It has passed the filters before, and a new name does not change that.
    pub is_selected: bool,
}

pub struct Roster {
    entries: HashMap<Id, Entry>,
    queue: VecDeque<Id>,
    free_readers: usize,
}

struct Entry {
    state: State,
    is_selected: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Idle,
    Ignored,
    Queued,
    Reading,
    /// Its reader may have looked too early to see what was reported.
    ReadingAndDue,
}

impl Roster {
    pub fn new(readers: usize) -> Self {
        Self { entries: HashMap::new(), queue: VecDeque::new(), free_readers: readers }
    }

    /// Something has happened to this container, so it needs a look.
    pub fn wake(&mut self, id: &Id) {
        let new = Entry { state: State::Idle, is_selected: false };
        let entry = self.entries.entry(id.clone()).or_insert(new);
        entry.state = match entry.state {
            State::Idle | State::Ignored => {
                self.queue.push_back(id.clone());
                State::Queued
            }
            State::Queued => State::Queued,
            State::Reading | State::ReadingAndDue => State::ReadingAndDue,
        };
    }

    /// Takes every container, each with whether it runs. `after_break` says that reports were
    /// missed. Returns those that are not known to be ignored.
    pub fn list(&mut self, containers: &[(Id, bool)], after_break: bool) -> Vec<Id> {
        let listed: HashSet<_> = containers.iter().map(|(id, _)| id).collect();
        self.entries.retain(|id, entry| listed.contains(id) || entry.is_busy());
        for (id, is_running) in containers {
            let state = self.entries.get(id).map(|entry| entry.state);
            if after_break || state.is_none_or(|state| state == State::Idle && *is_running) {
                self.wake(id);
            }
        }
        let entries = self.entries.iter().filter(|(_, entry)| entry.state != State::Ignored);
        entries.map(|(id, _)| id.clone()).collect()
    }

    /// The next container to start a reader for, if there is room for one.
    pub fn assign(&mut self) -> Option<Assignment> {
        let id = self.queue.pop_front_if(|_| self.free_readers > 0)?;
        let entry = self.entries.get_mut(&id)?;
        entry.state = State::Reading;
        self.free_readers -= 1;
        Some(Assignment { id, is_selected: entry.is_selected })
    }

    /// A reader has ended.
    pub fn release(&mut self, id: &Id, outcome: Outcome) {
        self.free_readers += 1;
        let Some(entry) = self.entries.remove(id).filter(|_| outcome != Outcome::Removed) else {
            return;
        };
        let is_selected = outcome == Outcome::Read;
        let state = if outcome == Outcome::Ignored { State::Ignored } else { State::Idle };
        self.entries.insert(id.clone(), Entry { state, is_selected });
        if entry.state == State::ReadingAndDue {
            self.wake(id);
        }
    }

    /// The container no longer exists. Returns whether that is the end of it, with no reader to come.
    pub fn remove(&mut self, id: &str) -> bool {
        let is_over = !self.entries.get(id).is_some_and(Entry::is_busy);
        if is_over {
            self.entries.remove(id);
        }
        is_over
    }

    /// How many containers wait for a reader.
    pub fn waiting(&self) -> usize {
        self.queue.len()
    }
}

impl Entry {
    fn is_busy(&self) -> bool {
        !matches!(self.state, State::Idle | State::Ignored)
    }
}
