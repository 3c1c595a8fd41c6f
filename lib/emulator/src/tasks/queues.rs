//! Which queues exist, and which task names are taken.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::Arc,
};

use crate::{Code, Status};

const RECENT_NAMES: usize = 100_000;
/// Gives generated ids the 19 digits of real ones.
const FIRST_TASK_ID: u64 = 7_000_000_000_000_000_000;

pub(crate) struct Queues {
    pub all_exist: bool,
    pub missing_code: Code,
    exists: HashMap<String, bool>,
    taken: HashSet<Arc<str>>,
    /// The same names as `taken`, oldest first.
    by_age: VecDeque<Arc<str>>,
    unnamed: u64,
}

impl Default for Queues {
    fn default() -> Self {
        Self {
            all_exist: false,
            missing_code: Code::FailedPrecondition,
            exists: HashMap::new(),
            taken: HashSet::new(),
            by_age: VecDeque::new(),
            unnamed: 0,
        }
    }
}

impl Queues {
    pub fn set_exists(&mut self, queue: &str, exists: bool) {
        self.exists.insert(queue.to_owned(), exists);
    }

    pub fn exists(&self, queue: &str) -> bool {
        self.exists.get(queue).copied().unwrap_or(self.all_exist)
    }

    /// Admits a task and returns its name, which is generated if `name` is empty.
    pub fn enqueue(
        &mut self,
        queue: &str,
        name: &str,
        keep_every_name: bool,
    ) -> Result<String, Status> {
        if !self.exists(queue) {
            return Err(Status::new(self.missing_code, format!("Queue {queue} does not exist.")));
        }
        if name.is_empty() {
            self.unnamed += 1;
            return Ok(format!("{queue}/tasks/{}", FIRST_TASK_ID + self.unnamed));
        }
        let shared = Arc::<str>::from(name);
        if !self.taken.insert(shared.clone()) {
            return Err(Status::new(Code::AlreadyExists, format!("Task {name} already exists.")));
        }
        self.by_age.push_back(shared);
        if !keep_every_name
            && self.by_age.len() > RECENT_NAMES
            && let Some(oldest) = self.by_age.pop_front()
        {
            self.taken.remove(&oldest);
        }
        Ok(name.to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_recent_names_stay_taken_when_nothing_is_kept() {
        let mut queues = Queues { all_exist: true, ..Queues::default() };
        for name in 0..=RECENT_NAMES {
            queues.enqueue("q", &name.to_string(), false).unwrap();
        }
        assert_eq!(queues.taken.len(), RECENT_NAMES);
        assert!(queues.enqueue("q", "1", false).is_err());
        assert!(queues.enqueue("q", "0", false).is_ok());
    }
}
