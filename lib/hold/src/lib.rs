//! Keeps the records that a sink cannot deliver now, and sends them when it can.
//!
//! A record *at fault* waits for an operator, and the later records of its ordering key wait
//! behind it. Those of a *failing* destination go out by themselves, in order, when it recovers.
//!
//! ```text
//! sink ── keep ──▶ Hold ──▶ Disk        Everything under `holder` is a state machine without I/O
//!   ▲               │                   or a clock. It keeps a few bytes for each entry and key;
//!   └─── Outlet ◀───┘                   the records themselves are only on the disk.
//! ```
//!
//! A sink that is built on [`vector_gcp_sink`] needs only [`connect`]. Any other gives its
//! failures to [`Hold::keep`], and takes them back through an [`Outlet`].
//!
//! # Format, version 1
//!
//! The store is a [disk buffer](vector_gcp_buffer) whose entries are the byte 1 and a protobuf
//! message:
//!
//! | Field | Type | Holds |
//! |---|---|---|
//! | 1 | `uint64` | The id of its first record. The others follow without a gap |
//! | 2 | `string` | The sink's type |
//! | 3, 4 | `string` | The destination's id, and the ordering key |
//! | 5 | `uint32` | 0 at fault, 1 for a failing destination, 2 behind others |
//! | 6, 7 | `string` | The status and the reason |
//! | 8 | `uint64` | When it was held, in seconds since 1970 |
//! | 9 | repeated message | Records: 1 `bytes`, and 2 `bool`, whether that is a dead letter |
//! | 10 | repeated `uint64` | Instead of all those, the id and the offset of each settled entry |
//!
//! Ids give the order, so an entry can be moved to free the space before it: a later entry with
//! the same id replaces it. One that is partly settled is split, the piece with its own id last,
//! so an entry whose id lies within another's records is a leftover of a crash and is dropped.

mod connect;
mod disk;
mod driver;
mod entry;
mod error;
mod held;
mod holder;
mod index;
mod meter;
mod recovery;
mod selection;
mod settings;

pub use connect::{Packing, connect};
pub use disk::{Disk, Files, survey};
pub use driver::{Hold, Outlet};
pub use entry::{decode, encode};
pub use error::HoldError;
pub use held::{Address, Fate, Held, Kind, Record, Totals, Why};
pub use recovery::Recovery;
pub use selection::Selection;
pub use settings::Settings;
