//! Events, acknowledgements, templates and codecs: what the components of a pipeline share.
//!
//! A source cuts its bytes into frames ([`decode::Framer`]), turns them into [`Event`]s
//! ([`decode::Decoder`]) and sends them on as a [`Batch`]. A sink reads fields through
//! [`template::Template`]s, writes events with an [`encode::Encoder`] and settles the batch's
//! [`Ack`], which gives the source its [`Verdict`].

mod ack;
pub mod decode;
pub mod encode;
mod event;
mod json;
mod path;
mod schema;
pub mod template;

pub use ack::{Ack, Batch, EventFailure, PendingVerdict, Sender, Verdict};
pub use event::{Event, EventKind, Field, SourceFields, metric};
pub use path::{FieldPath, OptionalPath, PathError, TargetPath};
pub use schema::LogSchema;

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
