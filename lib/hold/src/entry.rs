//! The content of one entry, as the crate's documentation lays it out.

use bytes::{Buf, Bytes};
use prost::Message;
use snafu::{OptionExt, ensure};

use crate::{
    Address, Held, HoldError, Kind, Record, Why,
    error::{MalformedSnafu, OtherTypeSnafu, VersionSnafu},
};

const VERSION: u8 = 1;
const KINDS: [Kind; 3] = [Kind::Fault, Kind::Failing, Kind::Behind];

pub(crate) enum Entry {
    Held {
        id: u64,
        sink_type: String,
        held: Held,
    },
    /// The id and offset of each entry that is no longer held.
    Settled(Vec<[u64; 2]>),
}

#[derive(Message)]
struct Fields {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(string, tag = "2")]
    sink_type: String,
    #[prost(string, tag = "3")]
    destination: String,
    #[prost(string, tag = "4")]
    key: String,
    #[prost(uint32, tag = "5")]
    kind: u32,
    #[prost(string, tag = "6")]
    status: String,
    #[prost(string, tag = "7")]
    reason: String,
    #[prost(uint64, tag = "8")]
    since: u64,
    #[prost(message, repeated, tag = "9")]
    records: Vec<RecordFields>,
    #[prost(uint64, repeated, tag = "10")]
    settled: Vec<u64>,
}

#[derive(Message)]
struct RecordFields {
    #[prost(bytes = "bytes", tag = "1")]
    bytes: Bytes,
    #[prost(bool, tag = "2")]
    is_letter: bool,
}

/// The entry that holds `held`, whose first record has this id.
pub fn encode(id: u64, sink_type: &str, held: Held) -> Bytes {
    let Held { address: Address { destination, key }, why, since, records } = held;
    let kind = why.kind as u32;
    // Many small entries are behind others, and all for the same reason.
    let (status, reason) =
        if why.kind == Kind::Behind { Default::default() } else { (why.status, why.reason) };
    let records = Vec::from_iter(records.into_iter().map(|record| match record {
        Record::Encoded(bytes) => RecordFields { bytes, is_letter: false },
        Record::Letter(bytes) => RecordFields { bytes, is_letter: true },
    }));
    let (sink_type, settled) = (sink_type.into(), Vec::new());
    write(&Fields {
        id,
        sink_type,
        destination,
        key,
        kind,
        status,
        reason,
        since,
        records,
        settled,
    })
}

/// The records in an entry that [`encode`] made for a sink of this type.
pub fn decode(sink_type: &str, entry: Bytes) -> Result<Held, HoldError> {
    let Entry::Held { sink_type: found, held, .. } = read(entry)? else {
        return MalformedSnafu.fail();
    };
    ensure!(found == sink_type, OtherTypeSnafu { found });
    Ok(held)
}

pub(crate) fn encode_settled(entries: Vec<[u64; 2]>) -> Bytes {
    write(&Fields { settled: entries.into_flattened(), ..Fields::default() })
}

fn write(fields: &Fields) -> Bytes {
    let mut bytes = Vec::with_capacity(1 + fields.encoded_len());
    bytes.push(VERSION);
    fields.encode_raw(&mut bytes);
    bytes.into()
}

pub(crate) fn read(mut bytes: Bytes) -> Result<Entry, HoldError> {
    ensure!(bytes.try_get_u8() == Ok(VERSION), VersionSnafu);
    let Fields { id, sink_type, destination, key, kind, status, reason, since, records, settled } =
        Fields::decode(bytes).ok().context(MalformedSnafu)?;
    if records.is_empty() {
        return Ok(Entry::Settled(settled.as_chunks().0.to_vec()));
    }
    ensure!(u16::try_from(records.len()).is_ok() && id < u64::MAX / 2, MalformedSnafu);
    let why = match *KINDS.get(kind as usize).context(MalformedSnafu)? {
        Kind::Behind => Why::behind(),
        kind => Why { kind, status, reason },
    };
    let records = Vec::from_iter(records.into_iter().map(|RecordFields { bytes, is_letter }| {
        if is_letter { Record::Letter(bytes) } else { Record::Encoded(bytes) }
    }));
    let held = Held { address: Address { destination, key }, why, since, records };
    Ok(Entry::Held { id, sink_type, held })
}
