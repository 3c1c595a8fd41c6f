//! Finds the events that wait in a disk buffer or a store which no sink of the config has.

use std::{fmt, fs, path::PathBuf};

use vector_gcp_buffer::Usage;
use vector_gcp_component::{BufferKind, Role};
use vector_gcp_topology::Config;

use super::{BUFFERS, vector};
use crate::sinks::held::STORES;

/// A backlog that nothing will send.
pub struct Orphan {
    directory: PathBuf,
    id: String,
    backlog: Backlog,
}

enum Backlog {
    Buffered(u64),
    Held(u64),
    /// Of a size that is not known.
    Vectors,
}

pub fn find(config: &Config) -> Vec<Orphan> {
    let data_dir = config.globals.data_dir(None);
    let mut all = Vec::new();
    for part in [BUFFERS, STORES, vector::BUFFERS] {
        for entry in fs::read_dir(data_dir.join(part)).into_iter().flatten().flatten() {
            let (id, directory) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
            let owner = config.components.iter().find(|component| component.id == id);
            let is_owned = owner.is_some_and(|owner| match &owner.role {
                Role::Sink(sink) if part == STORES => sink.held().is_some(),
                _ => part != STORES && owner.sink.buffer.kind == BufferKind::Disk,
            });
            let count = |usage: Option<Usage>| usage.map(|it| it.records).filter(|it| *it > 0);
            let backlog = match part {
                _ if is_owned => None,
                BUFFERS => {
                    count(vector_gcp_buffer::backlog(&directory).ok()).map(Backlog::Buffered)
                }
                STORES => count(vector_gcp_hold::survey(&directory).ok()).map(Backlog::Held),
                _ => vector::holds_events(&directory).then_some(Backlog::Vectors),
            };
            all.extend(backlog.map(|backlog| Orphan { directory, id, backlog }));
        }
    }
    all.sort_by(|one, other| one.directory.cmp(&other.directory));
    all
}

impl fmt::Display for Orphan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (id, directory) = (&self.id, self.directory.display());
        match self.backlog {
            Backlog::Held(events) => write!(
                f,
                "{events} events are held in {directory}, and no sink has that store. To send them, \
                 give a sink of the same type the id `{id}`, and see `vector-gcp held list`"
            ),
            Backlog::Buffered(events) => write!(
                f,
                "{events} events wait in {directory}, and no sink has that disk buffer. To send them, \
                 give a sink of the same type the id `{id}` and `buffer.type = \"disk\"` until it is empty"
            ),
            Backlog::Vectors => write!(
                f,
                "events wait in {directory}, which is Vector's disk buffer. To send them, run Vector \
                 with its sink `{id}` until its `buffer_size_events` is 0"
            ),
        }
    }
}
