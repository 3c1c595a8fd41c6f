//! A submission after its records have been encoded.

use std::{ops::Range, sync::Arc};

use foldhash::HashMap;

use crate::{Destination, Failure, Outcome};

/// A destination and a non-empty ordering key.
pub(crate) type KeyedPartition = (Destination, Arc<str>);

/// Records in the bytes that go on the wire, with the fate of those that never will.
#[derive(Debug, Default)]
pub struct Encoded {
    /// How many records were offered.
    pub(crate) len: usize,
    pub(crate) wire: Vec<u8>,
    pub(crate) keys: String,
    /// One for each run of records that share a destination and a key (a range of `keys`).
    pub(crate) partitions: Vec<(Destination, Range<usize>)>,
    pub(crate) entries: Vec<Entry>,
    /// Records whose outcome is already known, by index.
    pub(crate) decided: Vec<(usize, Outcome)>,
    /// Records for the failure handler, by index.
    pub(crate) faulty: Vec<(usize, Failure)>,
    /// The keys on which a record has failed.
    pub(crate) broken: HashMap<KeyedPartition, Arc<Failure>>,
    pub(crate) halting: bool,
}

#[derive(Debug)]
pub(crate) struct Entry {
    pub index: usize,
    pub partition: usize,
    pub wire: Range<usize>,
    pub weight: usize,
}

/// One record that is ready to be sent.
#[derive(Clone, Copy, Debug)]
pub struct EncodedRecord<'a> {
    /// Where it goes.
    pub destination: &'a Destination,
    /// Its ordering key; empty for none.
    pub key: &'a str,
    /// What the serializer wrote.
    pub wire: &'a [u8],
}

impl Encoded {
    /// The records that are ready to be sent, in order.
    pub fn records(&self) -> impl ExactSizeIterator<Item = EncodedRecord<'_>> {
        self.entries.iter().map(|entry| self.record(entry))
    }

    /// Whether some record has failed already.
    pub fn has_failures(&self) -> bool {
        self.decided.iter().any(|(_, outcome)| outcome.failure().is_some())
    }

    /// Declares that the sender stops at a failure instead of sending again.
    ///
    /// If one of these records fails, its key never resumes: otherwise records that the sender has
    /// already read would overtake it.
    pub fn halting(self, halting: bool) -> Self {
        Self { halting, ..self }
    }

    pub(crate) fn record(&self, entry: &Entry) -> EncodedRecord<'_> {
        let (destination, key) = &self.partitions[entry.partition];
        EncodedRecord {
            destination,
            key: &self.keys[key.clone()],
            wire: &self.wire[entry.wire.clone()],
        }
    }

    /// Lists the record that `wire` ends with.
    pub(crate) fn push(
        &mut self,
        index: usize,
        destination: &Destination,
        key: &str,
        start: usize,
        weight: usize,
    ) {
        let continues_run = self.partitions.last().is_some_and(|(last, last_key)| {
            last == destination && self.keys[last_key.clone()] == *key
        });
        if !continues_run {
            self.partitions
                .push((destination.clone(), self.keys.len()..self.keys.len() + key.len()));
            self.keys.push_str(key);
        }
        let partition = self.partitions.len() - 1;
        self.entries.push(Entry { index, partition, wire: start..self.wire.len(), weight });
    }
}

/// The failure, if any, that has closed this key.
pub(crate) fn blocker(
    broken: &HashMap<KeyedPartition, Arc<Failure>>,
    destination: &Destination,
    key: &str,
) -> Option<Outcome> {
    if broken.is_empty() {
        return None;
    }
    broken.get(&(destination.clone(), key.into())).cloned().map(Outcome::Blocked)
}
