//! Works out what a directory holds. The time taken does not grow with the backlog's bytes: only
//! what was written after progress was last saved is scanned.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::Path,
};

use snafu::{OptionExt, ResultExt};

use super::{Directory, directory::open_private, scanner::Scanner};
use crate::{
    Damage, OpenError,
    damage::Kind,
    error::{OpenSnafu, UnknownSegmentSnafu, UnknownVersionSnafu},
    format::{self, Position, Progress, Segment, VERSION},
};

pub(crate) struct Survey {
    pub progress: Progress,
    pub segments: Vec<Segment>,
    pub damage: Vec<Damage>,
}

/// Surveys the directory, and removes a write that the last run left torn.
pub(crate) fn recover(directory: &Directory) -> Result<Survey, OpenError> {
    let mut found = survey(directory.path())?;
    let end = found.progress.synced;
    if let Some(last) = found.segments.pop_if(|last| last.start == end) {
        let path = last.path(directory.path());
        found.damage.retain(|damage| damage.file != path);
        fs::remove_file(&path).context(OpenSnafu { path })?;
    } else if let Some(last) = found.segments.last() {
        let path = last.path(directory.path());
        cut(&path, last.offset(end.bytes)).context(OpenSnafu { path })?;
    }
    Ok(found)
}

/// Changes nothing, and needs no lock.
pub(crate) fn survey(directory: &Path) -> Result<Survey, OpenError> {
    let progress_path = directory.join(Progress::FILE_NAME);
    let saved = beginning(&progress_path)?;
    let segments = list(directory)?;
    let mut bad_preambles = Vec::new();
    for segment in &segments {
        if format::version(&beginning(&segment.path(directory))?).is_none() {
            bad_preambles.push(*segment);
        }
    }

    let mut damage = Vec::new();
    let mut progress = Progress::decode(&saved).unwrap_or_else(|| {
        if !(saved.is_empty() && segments.is_empty()) {
            damage.push(Damage::without_loss(Kind::Progress, progress_path));
        }
        let oldest = segments.first().map(|segment| segment.start).unwrap_or_default();
        Progress { released: oldest, synced: oldest }
    });

    if let Some(&last) = segments.last() {
        let path = last.path(directory);
        let known = progress.synced.max(last.start);
        progress.synced = last_whole_entry(directory, last, known).context(OpenSnafu { path })?;
    }
    damage.extend(
        bad_preambles
            .iter()
            .map(|segment| Damage::without_loss(Kind::Preamble, segment.path(directory))),
    );
    Ok(Survey { progress, segments, damage })
}

/// The segments, oldest first.
fn list(path: &Path) -> Result<Vec<Segment>, OpenError> {
    let mut segments = Vec::new();
    for entry in fs::read_dir(path).context(OpenSnafu { path })? {
        let entry = entry.context(OpenSnafu { path })?;
        if let Some(name) =
            entry.file_name().to_str().filter(|name| name.ends_with(Segment::SUFFIX))
        {
            segments.push(
                Segment::from_file_name(name)
                    .context(UnknownSegmentSnafu { path: entry.path() })?,
            );
        }
    }
    segments.sort();
    Ok(segments)
}

/// The first bytes of a file, none if it is missing, provided that it is not of another version.
fn beginning(path: &Path) -> Result<Vec<u8>, OpenError> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(Progress::LEN as u64).read_to_end(&mut bytes))
    {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(error).context(OpenSnafu { path })
        }
        _ => match format::version(&bytes) {
            Some(version) if version != VERSION => UnknownVersionSnafu { path, version }.fail(),
            _ => Ok(bytes),
        },
    }
}

/// Where the whole entries after `known` end.
fn last_whole_entry(directory: &Path, segment: Segment, known: Position) -> io::Result<Position> {
    let mut scanner = match Scanner::open(directory, segment, known.bytes..u64::MAX) {
        // A running buffer has delivered and deleted it.
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(known),
        scanner => scanner?,
    };
    let mut end = known;
    while let Some((header, _)) = scanner.next_entry()? {
        end = header.end();
    }
    Ok(end)
}

fn cut(path: &Path, len: u64) -> io::Result<()> {
    let file = open_private(path)?;
    if file.metadata()?.len() > len {
        file.set_len(len)?;
    }
    // The last run may have died between writing these entries and syncing them.
    file.sync_data()
}
