//! An ordered, at-least-once Google Cloud Pub/Sub sink.
