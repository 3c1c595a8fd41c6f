//! The three sections of a config.

use std::fmt;

/// Whether a component is a source, a transform or a sink.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// It brings events in.
    Source,
    /// It changes, drops or routes them.
    Transform,
    /// It delivers them.
    Sink,
}

impl Kind {
    /// In the order in which events pass them.
    pub const ALL: [Self; 3] = [Self::Source, Self::Transform, Self::Sink];

    /// As in `source`.
    pub fn name(self) -> &'static str {
        self.section().trim_end_matches('s')
    }

    /// As in `Sources`.
    pub fn heading(self) -> String {
        self.section()[..1].to_uppercase() + &self.section()[1..]
    }

    /// As in `sources`.
    pub fn section(self) -> &'static str {
        match self {
            Self::Source => "sources",
            Self::Transform => "transforms",
            Self::Sink => "sinks",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
