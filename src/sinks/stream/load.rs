//! Events as they wait in a stream sink's queue.

use std::collections::BTreeMap;

use vector_gcp_component::Packed;
use vector_gcp_event::{Event, Fault};

use super::{config::Format, streams::Streams};

/// Waiting events may pin all the bytes that they were read with, however few they are.
const LEAST_BYTES: usize = 16 << 10;

/// Encoded events, by their stream, and those that have no encoding or no stream.
pub(super) struct Load<N> {
    pub texts: BTreeMap<N, Text>,
    pub faulty: Vec<Faulty>,
}

/// The events are kept beside their bytes, since only writing shows whether a name can be used.
#[derive(Default)]
pub(super) struct Text {
    pub bytes: Vec<u8>,
    pub events: Vec<Event>,
}

pub(super) struct Faulty {
    pub event: Event,
    pub fault: Fault,
    pub reason: String,
}

impl<N: Ord> Load<N> {
    pub fn pack(streams: &impl Streams<Name = N>, events: Vec<Event>) -> Packed<Self> {
        let (Format { encoder, framing }, mut buffer) = (streams.format(), Vec::new());
        let (mut texts, mut faulty) = (BTreeMap::<N, Text>::new(), Vec::new());
        for event in events {
            let (fault, reason) = match streams.name(&event, &mut buffer) {
                Err(error) => (Fault::Unroutable, error.to_string()),
                Ok(name) => {
                    let text = texts.entry(name).or_default();
                    let Err(error) = framing.encode(encoder, &event, &mut text.bytes) else {
                        text.events.push(event);
                        continue;
                    };
                    (Fault::Unencodable, error.to_string())
                }
            };
            faulty.push(Faulty { event, fault, reason });
        }
        texts.retain(|_, text| !text.events.is_empty());
        let sizes = faulty.iter().map(|faulty| faulty.event.estimated_size());
        let bytes: usize = texts.values().map(|text| text.bytes.len()).chain(sizes).sum();
        Packed { load: Self { texts, faulty }, bytes: bytes.max(LEAST_BYTES) }
    }

    /// The same events under another config.
    pub fn repack(self, streams: &impl Streams<Name = N>) -> Self {
        let sound = self.texts.into_values().flat_map(|text| text.events);
        let mut events = Vec::from_iter(sound.chain(self.faulty.into_iter().map(|it| it.event)));
        events.sort_by_key(|event| (event.position().line, event.position().index));
        Self::pack(streams, events).load
    }
}
