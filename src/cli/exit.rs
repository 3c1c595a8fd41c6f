//! How a command ends.

use std::fmt::Display;

use vector_gcp_telemetry::scrub;

/// How a command fails, once it has said why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Something was not delivered.
    Incomplete = 1,
    /// The result could not be made or written.
    Output = 70,
    /// The config is wrong, or does not fit this machine.
    Config = 78,
}

impl Exit {
    /// Prints the reason whatever the log level, as the command's last word.
    pub fn because(self, reason: impl Display) -> Self {
        eprintln!("error: {}", scrub(reason));
        self
    }
}
