//! A checksummed, group-synced disk queue.
