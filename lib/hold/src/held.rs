//! What is held, and why.

use bytes::Bytes;

/// Records of one destination and key that are held for one reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Held {
    /// Where they were going.
    pub address: Address,
    /// Why they are held.
    pub why: Why,
    /// When they were held, in seconds since 1970.
    pub since: u64,
    /// In order.
    pub records: Vec<Record>,
}

/// Where records were going. It is stored and shown as it stands, so it must hold no secret.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    /// The destination's id; empty if there is none.
    pub destination: String,
    /// The ordering key; empty for none.
    pub key: String,
}

/// Why records are held.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Why {
    /// What they wait for.
    pub kind: Kind,
    /// The service's status, or a name in the style of one.
    pub status: String,
    /// For people.
    pub reason: String,
}

/// What held records wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// An operator.
    Fault,
    /// Their destination.
    Failing,
    /// Earlier records of their key.
    Behind,
}

/// One held record, in whichever form the sink gave it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record {
    /// What goes on the wire.
    Encoded(Bytes),
    /// A dead letter.
    Letter(Bytes),
}

/// What became of a held record that was sent again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It is delivered, or the failure policy has taken it.
    Settled,
    /// It is at fault.
    Fault(Why),
    /// Its destination is failing.
    Failing {
        /// The refusal.
        why: Why,
        /// Whether the destination's other keys might still work.
        may_be_key: bool,
    },
    /// It was not tried.
    Untried,
}

/// What a store holds, and what has passed through it since it was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// The records that it holds.
    pub records: u64,
    /// The room that they take.
    pub bytes: u64,
    /// Records that came in.
    pub stored: u64,
    /// Records that were sent again and settled.
    pub settled: u64,
    /// Records that an operator discarded.
    pub discarded: u64,
    /// Records that were lost to damage.
    pub lost: u64,
}

impl Why {
    /// That of records which only wait behind others.
    pub fn behind() -> Self {
        let reason = "an earlier event with its ordering key is held".into();
        Self { kind: Kind::Behind, status: "BEHIND".into(), reason }
    }
}
