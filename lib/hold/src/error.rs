//! What can go wrong. Damaged data and a full disk are not among it.

use snafu::Snafu;
use vector_gcp_buffer::{AppendError, OpenError, ReadError};

/// Why a store cannot be used.
#[derive(Debug, Snafu)]
#[snafu(visibility(pub(crate)))]
pub enum HoldError {
    /// Its files cannot be opened.
    #[snafu(context(false), display("held events: {source}"))]
    Open {
        /// Why not.
        source: OpenError,
    },
    /// Its files cannot be read.
    #[snafu(context(false), display("held events: {source}"))]
    Read {
        /// Why not.
        source: ReadError,
    },
    /// Its files cannot be written.
    #[snafu(context(false), display("held events: {source}"))]
    Append {
        /// Why not.
        source: AppendError,
    },
    /// An entry has a format that this build does not know.
    #[snafu(display(
        "events were held by a newer release of vector-gcp: run that release until they are gone"
    ))]
    Version,
    /// An entry is whole, and yet makes no sense.
    #[snafu(display(
        "an entry among the held events is malformed: move their directory away to give them up"
    ))]
    Malformed,
    /// The records are another kind of sink's.
    #[snafu(display(
        "the held events are those of a `{found}` sink: restore that type until they are gone, or give this sink another id"
    ))]
    OtherType {
        /// That sink's type.
        found: String,
    },
    /// The store has been closed, or has failed.
    #[snafu(display("the store of held events has stopped"))]
    Stopped,
}
