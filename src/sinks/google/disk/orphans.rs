//! Finds the events that wait in a disk buffer which no sink of the config has.

use std::{fmt, fs, path::PathBuf};

use vector_gcp_component::BufferKind;
use vector_gcp_topology::Config;

use super::{BUFFERS, vector};

/// A backlog that nothing will send.
pub struct Orphan {
    directory: PathBuf,
    id: String,
    /// Not known of a buffer that Vector wrote.
    events: Option<u64>,
}

pub fn find(config: &Config) -> Vec<Orphan> {
    let data_dir = config.globals.data_dir(None);
    let has_owner = |id: &str| {
        let mut sinks = config.components.iter().filter(|component| component.id == id);
        sinks.any(|sink| sink.sink.buffer.kind == BufferKind::Disk)
    };
    let unowned = |buffers: &str| {
        let entries = fs::read_dir(data_dir.join(buffers)).into_iter().flatten().flatten();
        let named =
            entries.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()));
        named.filter(|(id, _)| !has_owner(id))
    };
    let ours = unowned(BUFFERS).filter_map(|(id, directory)| {
        let events = Some(vector_gcp_buffer::backlog(&directory).ok()?.records);
        (events > Some(0)).then_some(Orphan { directory, id, events })
    });
    let vectors = unowned(vector::BUFFERS).filter(|(_, directory)| vector::holds_events(directory));
    let mut all: Vec<_> =
        ours.chain(vectors.map(|(id, directory)| Orphan { directory, id, events: None })).collect();
    all.sort_by(|one, other| one.directory.cmp(&other.directory));
    all
}

impl fmt::Display for Orphan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (id, directory) = (&self.id, self.directory.display());
        match self.events {
            Some(events) => write!(
                f,
                "{events} events wait in {directory}, and no sink has that disk buffer. To send them, \
                 give a sink of the same type the id `{id}` and `buffer.type = \"disk\"` until it is empty"
            ),
            None => write!(
                f,
                "events wait in {directory}, which is Vector's disk buffer. To send them, run Vector \
                 with its sink `{id}` until its `buffer_size_events` is 0"
            ),
        }
    }
}
