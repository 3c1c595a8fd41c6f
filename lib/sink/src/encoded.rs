//! A submission after its records have been encoded.

use std::ops::Range;

use crate::{Destination, Failure, Outcome, Sequence, sequence::BrokenKeys};

/// Records in the bytes that go on the wire, with the fate of those that never will.
#[derive(Debug)]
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
    /// The keys that its own records broke. They join the sequence once its earlier records are in.
    pub(crate) broken: BrokenKeys,
    pub(crate) sequence: Sequence,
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

    /// Roughly the memory that it holds.
    pub fn size(&self) -> usize {
        self.wire.len() + self.faulty.iter().map(|(_, failure)| failure.size()).sum::<usize>()
    }

    pub(crate) fn new(sequence: &Sequence) -> Self {
        Self {
            len: 0,
            wire: Vec::new(),
            keys: String::new(),
            partitions: Vec::new(),
            entries: Vec::new(),
            decided: Vec::new(),
            faulty: Vec::new(),
            broken: BrokenKeys::default(),
            sequence: sequence.clone(),
        }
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
        // Not `==` on two empty strings: with AVX-512, `memcmp` on their dangling pointers is slow
        // enough to take a third of a pipeline's time.
        let continues_run = self.partitions.last().is_some_and(|(last, last_key)| {
            last == destination
                && last_key.len() == key.len()
                && (key.is_empty() || self.keys[last_key.clone()] == *key)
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
