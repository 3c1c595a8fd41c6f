//! What a sink needs in order to hold events: a store in `data_dir`, and the `held` commands on it.

mod command;
mod store;

pub use command::{Command, Ids, Row, Show, offer_name};
pub use store::{HoldOptions, Place, STORES, Store, start_paused};
