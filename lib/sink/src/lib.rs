//! A framework for ordered, at-least-once sinks.
