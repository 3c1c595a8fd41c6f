//! Works out from a store's entries what it still holds.

use bytes::Bytes;
use snafu::ensure;

use crate::{
    HoldError, Settings,
    entry::{self, Entry},
    error::OtherTypeSnafu,
    index::{Place, Placer, Slot},
};

/// Is shown every entry of a store that is being opened.
#[derive(Debug)]
pub struct Recovery {
    pub(crate) placer: Placer,
    /// `None` takes the records of any sink.
    sink_type: Option<&'static str>,
    versions: Vec<(Place, Slot)>,
    settled: Vec<[u64; 2]>,
    pub(crate) lost: u64,
}

/// What a store holds, by id, and the id and offset of each leftover.
pub(crate) type Recovered = (Vec<(Place, Slot)>, Vec<[u64; 2]>);

impl Recovery {
    /// For the store of the sink that has these settings.
    pub fn new(settings: &Settings) -> Self {
        let placer = Placer::new(settings.has_one_destination);
        Self { placer, sink_type: Some(settings.sink_type), ..Self::of_any_sink() }
    }

    pub(crate) fn of_any_sink() -> Self {
        let placer = Placer::new(false);
        Self { placer, sink_type: None, versions: Vec::new(), settled: Vec::new(), lost: 0 }
    }

    /// Takes note of the entry at `offset`.
    pub fn visit(&mut self, offset: u64, bytes: Bytes) -> Result<(), HoldError> {
        let len = bytes.len();
        match entry::read(bytes)? {
            Entry::Settled(entries) => self.settled.extend(entries),
            Entry::Held { id, sink_type: found, held } => {
                ensure!(self.sink_type.is_none_or(|own| own == found), OtherTypeSnafu { found });
                self.versions
                    .push((self.placer.place(id, &held), Slot::new(id, offset, len, &held)));
            }
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Recovered {
        let Self { mut versions, mut settled, .. } = self;
        versions.sort_unstable_by_key(|(_, slot)| (slot.id, std::cmp::Reverse(slot.offset)));
        versions.dedup_by_key(|(_, slot)| slot.id);
        settled.sort_unstable();
        let (mut next_free, mut leftovers) = (0, Vec::new());
        versions.retain(|(_, slot)| {
            let at = settled.partition_point(|entry| *entry < [slot.id, slot.offset]);
            if settled.get(at).is_some_and(|[id, _]| *id == slot.id) {
                return false;
            }
            if slot.id < next_free {
                leftovers.push([slot.id, slot.offset]);
                return false;
            }
            next_free = slot.ids().end() + 1;
            true
        });
        (versions, leftovers)
    }
}
