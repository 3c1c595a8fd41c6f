//! The content of one entry of a disk buffer.
//!
//! Version 1 is the byte 1, the sink's type, and then for each record its destination's id, its
//! ordering key and its bytes. All but the version have a protobuf varint length before them. The
//! project is left out, so that correcting it in the config frees the backlog.
//!
//! Version 2 is one event at fault, which keeps its place on its key until it can be held: the
//! byte 2, and then an entry as [`vector_gcp_hold`] has it.

use bytes::Bytes;
use prost::encoding::{decode_varint, encode_varint};
use snafu::{OptionExt, Snafu, ensure};
use vector_gcp_hold::{Held, HoldError};
use vector_gcp_sink::{Destination, EncodedRecord, RecordError};

const VERSION: u8 = 1;
const FAULTY: u8 = 2;

/// An entry is closed once it has this many bytes.
const FULL: usize = 384 << 10;

#[derive(Debug, Snafu)]
pub(super) enum EntryError {
    #[snafu(display(
        "the disk buffer was written by a newer release of vector-gcp: run that release until it is empty"
    ))]
    Version,
    #[snafu(display(
        "the disk buffer holds the records of a `{found}` sink: restore that type until it is empty, or give this sink another id"
    ))]
    Type { found: String },
    #[snafu(display("an entry of the disk buffer is malformed"))]
    Malformed,
}

pub(super) struct Stored<'a> {
    destination: Destination,
    key: &'a str,
    wire: &'a [u8],
}

impl Stored<'_> {
    pub fn as_record(&self) -> EncodedRecord<'_> {
        EncodedRecord { destination: &self.destination, key: self.key, wire: self.wire }
    }
}

pub(super) fn write_faulty(sink_type: &str, held: Held) -> Bytes {
    [&[FAULTY], &vector_gcp_hold::encode(0, sink_type, held)[..]].concat().into()
}

/// `None` if it is an entry for [`read`].
pub(super) fn read_faulty(sink_type: &str, entry: &Bytes) -> Result<Option<Held>, HoldError> {
    let is_faulty = entry.first() == Some(&FAULTY);
    is_faulty.then(|| vector_gcp_hold::decode(sink_type, entry.slice(1..))).transpose()
}

/// The entries that hold `records`, each with how many it holds.
pub(super) fn write<'a>(
    sink_type: &str,
    records: impl ExactSizeIterator<Item = EncodedRecord<'a>>,
) -> Vec<(Bytes, u32)> {
    let put = |entry: &mut Vec<u8>, bytes: &[u8]| {
        encode_varint(bytes.len() as u64, entry);
        entry.extend_from_slice(bytes);
    };
    let mut entries = Vec::new();
    let mut records = records.peekable();
    while let Some(typical) = records.peek().map(|record| record.wire.len() + 32) {
        let (mut entry, mut count) =
            (Vec::with_capacity((typical * records.len()).min(FULL + typical)), 0);
        entry.push(VERSION);
        put(&mut entry, sink_type.as_bytes());
        while let Some(record) = records.next_if(|_| entry.len() < FULL) {
            put(&mut entry, record.destination.id().as_bytes());
            put(&mut entry, record.key.as_bytes());
            put(&mut entry, record.wire);
            count += 1;
        }
        entries.push((entry.into(), count));
    }
    entries
}

pub(super) fn read<'a>(
    sink_type: &str,
    mut entry: &'a [u8],
    name: impl Fn(&str) -> Result<Destination, RecordError>,
) -> Result<Vec<Stored<'a>>, EntryError> {
    fn take<'a>(entry: &mut &'a [u8]) -> Result<&'a [u8], EntryError> {
        let length = decode_varint(entry).ok().and_then(|length| usize::try_from(length).ok());
        length.and_then(|length| entry.split_off(..length)).context(MalformedSnafu)
    }
    let text = |bytes| str::from_utf8(bytes).ok().context(MalformedSnafu);

    ensure!(entry.split_off_first() == Some(&VERSION), VersionSnafu);
    let found = text(take(&mut entry)?)?;
    ensure!(found == sink_type, TypeSnafu { found });
    let mut records: Vec<Stored<'a>> = Vec::new();
    let mut last_id = None;
    while !entry.is_empty() {
        let id = take(&mut entry)?;
        let destination = match records.last().filter(|_| last_id == Some(id)) {
            Some(last) => last.destination.clone(),
            None => name(text(id)?).ok().context(MalformedSnafu)?,
        };
        last_id = Some(id);
        records.push(Stored {
            destination,
            key: text(take(&mut entry)?)?,
            wire: take(&mut entry)?,
        });
    }
    Ok(records)
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION_1: &[u8] = b"\x01\x0agcp_pubsub\x04logs\x00\x03one\x05audit\x01k\x03two";

    fn read_all(entry: &[u8]) -> Result<Vec<Stored<'_>>, EntryError> {
        read("gcp_pubsub", entry, |id| Ok(Destination::new(format!("new/{id}"))))
    }

    #[test]
    fn version_1_is_read_into_the_present_project_and_written_unchanged() {
        let records = read_all(VERSION_1).unwrap();
        let seen: Vec<_> = records
            .iter()
            .map(|record| (record.destination.name(), record.key, record.wire))
            .collect();
        assert_eq!(seen, [("new/logs", "", &b"one"[..]), ("new/audit", "k", b"two")]);
        assert_eq!(
            write("gcp_pubsub", records.iter().map(Stored::as_record)),
            [(Bytes::from(VERSION_1), 2)]
        );
    }

    #[test]
    fn another_version_or_sink_type_is_refused() {
        assert!(matches!(read_all(b"\x03"), Err(EntryError::Version)));
        assert!(matches!(read_all(b"\x01\x0fgcp_cloud_tasks"), Err(EntryError::Type { .. })));
    }

    #[test]
    fn a_mangled_entry_yields_no_more_than_it_holds() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut entry = VERSION_1[..rng.usize(1..=VERSION_1.len())].to_vec();
            let at = rng.usize(..entry.len());
            entry[at] = rng.u8(..);
            let bytes: usize =
                read_all(&entry).iter().flatten().map(|record| record.wire.len()).sum();
            assert!(bytes < entry.len());
        }
    }
}
