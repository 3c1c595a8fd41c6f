//! The emulator's own rules, as a client sees them.

#![cfg(test)]

mod access;
mod client;
mod faults;
mod lifecycle;
mod pubsub;
mod tasks;

const TOPIC: &str = "projects/demo/topics/logs";
const QUEUE: &str = "projects/demo/locations/us-east1/queues/jobs";
