//! Takes frames from whoever connects to a socket or sends it datagrams.
//!
//! Nothing is read but when the source asks for more, so a full sink leaves the input with the
//! kernel. A reload hands the socket on with all that is open or half read. A stop takes what the
//! kernel has already accepted.

mod arrival;
mod connection;
mod datagrams;
mod streams;
mod tenancy;

pub use arrival::{Arrival, Arrivals};
pub use connection::Terms;
pub use datagrams::DatagramListener;
pub use streams::StreamListener;
