//! What a sink needs in order to hold events: a store in `data_dir`, and the `held` commands on it.

mod command;
mod store;

pub use command::{Command, Ids, Row, Show, offer_name};
pub use store::{HoldOptions, Place, STORES, Store, start_paused};

/// The time as a store records it.
pub fn now() -> u64 {
    chrono::Utc::now().timestamp().try_into().unwrap_or_default()
}
