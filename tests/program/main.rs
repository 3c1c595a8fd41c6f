//! Tests of the real binary, as users run it. Everything talks to loopback only.
#![cfg(test)]

mod cli;
mod client;
mod cloud_tasks;
mod crashes;
mod credentials;
mod dead_letters;
mod disk_buffer;
mod encoding;
mod examples;
mod expansion;
mod file_sink;
mod file_source;
mod following;
mod golden;
mod google_warnings;
mod holding;
mod http_server;
mod limits;
mod logging;
mod metrics;
mod mock;
mod nginx;
mod outages;
mod outside;
mod pipelines;
mod pubsub;
mod reloads;
mod rescue;
mod secrets;
mod stdin;
mod support;
mod upgrade;
mod vector_source;
mod vrl;
