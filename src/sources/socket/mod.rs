//! The `socket` and `syslog` sources, which differ only in how they frame, decode and name senders.

mod config;
pub mod plain;
mod source;
pub mod syslog;
