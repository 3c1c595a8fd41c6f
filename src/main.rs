//! The `vector-gcp` program.

fn main() {}
