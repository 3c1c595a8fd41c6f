//! Which topics exist.

use std::{collections::HashMap, ops::Range};

use crate::{Code, Status, names, proto::pubsub::Topic};

/// Gives ids the 16 digits of real ones, so that replies cost a client as much to read.
const FIRST_MESSAGE_ID: u64 = 4_000_000_000_000_000;
const MAX_TOPICS_PER_PROJECT: usize = 10_000;

enum Slot {
    Live {
        settings: Box<Topic>,
        /// Publishes still to be told that the topic does not exist.
        hidden_for: u32,
    },
    /// Remembered so that a deletion outranks `all_exist`.
    Deleted,
}

#[derive(Default)]
pub(crate) struct Topics {
    pub all_exist: bool,
    pub propagation_calls: u32,
    slots: HashMap<String, Slot>,
    published: u64,
}

impl Topics {
    pub fn insert(&mut self, name: &str) {
        let settings = Box::new(plain(name));
        self.slots.insert(name.to_owned(), Slot::Live { settings, hidden_for: 0 });
    }

    pub fn delete(&mut self, name: &str) {
        self.slots.insert(name.to_owned(), Slot::Deleted);
    }

    pub fn get(&self, name: &str) -> Result<Topic, Status> {
        match self.slots.get(name) {
            Some(Slot::Live { settings, .. }) => Ok((**settings).clone()),
            None if self.all_exist => Ok(plain(name)),
            _ => Err(not_found(name)),
        }
    }

    pub fn create(&mut self, topic: &Topic) -> Result<(), Status> {
        let name = &topic.name;
        if self.get(name).is_ok() {
            return Err(Status::new(Code::AlreadyExists, format!("Topic {name} already exists.")));
        }
        if self.project_is_full(name) {
            let message = format!("A project has at most {MAX_TOPICS_PER_PROJECT} topics.");
            return Err(Status::new(Code::ResourceExhausted, message));
        }
        let slot =
            Slot::Live { settings: Box::new(topic.clone()), hidden_for: self.propagation_calls };
        self.slots.insert(name.clone(), slot);
        Ok(())
    }

    /// Takes ids for `count` messages, if the topic accepts them.
    pub fn publish(&mut self, name: &str, count: usize) -> Result<Range<u64>, Status> {
        match self.slots.get_mut(name) {
            Some(Slot::Live { hidden_for: 0, .. }) => {}
            Some(Slot::Live { hidden_for, .. }) => {
                *hidden_for -= 1;
                return Err(not_found(name));
            }
            None if self.all_exist => {}
            _ => return Err(not_found(name)),
        }
        let first = FIRST_MESSAGE_ID + self.published;
        self.published += count as u64;
        Ok(first..FIRST_MESSAGE_ID + self.published)
    }

    fn project_is_full(&self, topic: &str) -> bool {
        let siblings = self.slots.iter().filter(|(name, slot)| {
            matches!(slot, Slot::Live { .. }) && project(name) == project(topic)
        });
        self.slots.len() >= MAX_TOPICS_PER_PROJECT && siblings.count() >= MAX_TOPICS_PER_PROJECT
    }
}

fn project(topic: &str) -> Option<&str> {
    names::ids(topic, names::TOPIC).map(|[project, _]| project)
}

fn plain(name: &str) -> Topic {
    Topic { name: name.to_owned(), ..Topic::default() }
}

fn not_found(name: &str) -> Status {
    Status::new(Code::NotFound, format!("Topic {name} was not found."))
}
