//! Where an event lies in its batch.

/// Where a source put an event in its batch. It is all that a source needs to name the event, so
/// nothing else is kept for each event of an unsettled batch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    /// Counts the events of the batch from 0.
    pub index: u32,
    /// The number of its frame less that of the batch's first frame; 0 where there are no lines.
    pub line: u32,
}

impl Position {
    /// The place of an event that came from no line.
    pub fn nth(index: u32) -> Self {
        Self { index, line: 0 }
    }
}
