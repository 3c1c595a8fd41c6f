//! How far each file has been delivered, in memory ([`Ledger`]) and on disk ([`Store`]).

mod format;
mod ledger;
mod store;
mod vector;

pub(super) use format::Checkpoint;
pub(super) use ledger::{Account, Failure, Ledger};
pub(super) use store::{Past, Store};
pub(super) use vector::VectorCheckpoints;
