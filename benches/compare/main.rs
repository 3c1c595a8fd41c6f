//! Compares us with Vector and with Google's clients.

fn main() {}
