//! A strict Pub/Sub and Cloud Tasks emulator with scripted faults.
