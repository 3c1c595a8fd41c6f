//! An at-least-once Google Cloud Tasks sink.
