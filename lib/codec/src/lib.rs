//! Between bytes and events.
//!
//! A source cuts its bytes into frames ([`decode::Framer`]) and turns them into events
//! ([`decode::Decoder`]). A sink reads fields through [`template::Template`]s and writes events with
//! an [`encode::Encoder`].

pub mod decode;
pub mod encode;
pub mod template;

/// The same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases: 2000,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
