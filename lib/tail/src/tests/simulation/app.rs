//! A program that writes numbered lines, and what rotates its log, one small step at a time.

use std::{
    collections::{BTreeSet, VecDeque},
    io::Write,
    time::Duration,
};

use fastrand::Rng;
use flate2::{Compression, write::GzEncoder};

use super::volume::{Handle, Volume};

/// How long a writer may go on with a file that was rotated. A follower waits a minute.
const LATEST: Duration = Duration::from_secs(20);

const HEADER: &str = "# the same three lines\n# begin every file\n# of every program\n";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Scheme {
    Rename,
    CopyTruncate,
    /// The writer keeps its offset, and so leaves a hole.
    CopyTruncateWithoutAppend,
    Delete,
}

#[derive(Debug)]
enum Step {
    Rename(String, String),
    Create,
    Copy(String),
    Truncate(Handle),
    Compress(String),
    /// Compresses some more of a file, of which so much is done, into an archive.
    Fill(String, usize, Box<GzEncoder<Vec<u8>>>),
    /// Its lines go on in that file, if any.
    Unlink(String, Option<Handle>),
}

#[derive(Debug)]
pub struct App {
    pub name: String,
    scheme: Scheme,
    is_dated: bool,
    /// Which rotation is compressed, counting from the newest.
    compressed: Option<usize>,
    kept: usize,
    has_header: bool,

    file: Handle,
    offset: usize,
    /// What a write has yet to put in place.
    unwritten: Option<(usize, Vec<u8>)>,
    /// When its file was rotated, if it has not opened the new one.
    late_since: Option<Duration>,
    /// The names of its rotations, the newest first, and what is left to do of the last one.
    rotations: VecDeque<String>,
    count: u32,
    steps: VecDeque<Step>,

    pub written: u64,
    /// Lines that no follower could be asked to deliver, and those that only an open file has.
    pub excused: BTreeSet<u64>,
    pub fragile: BTreeSet<u64>,
    /// Its present file may be rotated away.
    pub may_rotate: bool,
}

/// The end of a line, within which a write may be split.
pub fn filler(line: u64) -> String {
    "x".repeat(8 + line as usize * 37 % 150)
}

impl App {
    pub fn new(name: String, volume: &mut Volume, rng: &mut Rng) -> Self {
        use Scheme::{CopyTruncate, CopyTruncateWithoutAppend, Delete, Rename};
        let schemes =
            [Rename, Rename, CopyTruncate, CopyTruncate, CopyTruncateWithoutAppend, Delete];
        let (scheme, file) = (rng.choice(schemes).unwrap(), volume.create(&name));
        volume.inodes[file].opened += 1;
        Self {
            name,
            scheme,
            is_dated: rng.bool(),
            compressed: rng.choice([None, Some(0), Some(1)]).unwrap(),
            kept: rng.choice([3, 100]).unwrap(),
            has_header: rng.bool(),
            file,
            offset: 0,
            unwritten: None,
            late_since: None,
            rotations: VecDeque::new(),
            count: 0,
            steps: VecDeque::new(),
            written: 0,
            excused: BTreeSet::new(),
            fragile: BTreeSet::new(),
            may_rotate: true,
        }
    }

    pub fn is_rotating(&self) -> bool {
        !self.steps.is_empty() || self.late_since.is_some()
    }

    /// Writes some lines: at once, in two halves, or with the size ahead of the bytes.
    pub fn write(&mut self, volume: &mut Volume, rng: &mut Rng) {
        self.finish_write(volume);
        if self.late_since.is_some_and(|since| volume.clock - since > LATEST || rng.u8(..4) == 0) {
            let Some(&file) = volume.names.get(&self.name) else { return };
            volume.inodes[self.file].opened -= 1;
            volume.inodes[file].opened += 1;
            (self.file, self.offset, self.late_since) = (file, 0, None);
        }
        let lines = self.written..self.written + rng.u64(1..5);
        let inode = &mut volume.inodes[self.file];
        let is_first = inode.bytes.is_empty();
        let mut text = String::from(if self.has_header && is_first { HEADER } else { "" });
        for number in lines.clone() {
            text += &format!("{} {number} {}\n", self.name, filler(number));
        }
        inode.lines = if is_first { lines.clone() } else { inode.lines.start..lines.end };
        if inode.stat.is_deleted {
            if inode.is_known { &mut self.fragile } else { &mut self.excused }
                .extend(lines.clone());
        }
        let (offset, bytes) = (self.offset, text.as_bytes());
        (self.written, self.offset) = (lines.end, offset + bytes.len());
        let cut = bytes.len() - rng.usize(1..8);
        match rng.u8(..6) {
            0 => volume.write(self.file, offset, &bytes[..cut]),
            1 if !is_first => volume.write(self.file, offset, &vec![0; bytes.len()]),
            _ => return volume.write(self.file, offset, bytes),
        }
        self.unwritten = Some((offset, bytes.into()));
    }

    pub fn finish_write(&mut self, volume: &mut Volume) {
        if let Some((offset, bytes)) = self.unwritten.take() {
            volume.write(self.file, offset, &bytes);
        }
    }

    /// Takes the next step of a rotation, or begins one.
    pub fn rotate(&mut self, volume: &mut Volume, rng: &mut Rng) {
        self.finish_write(volume);
        let Some(step) = self.steps.pop_front() else { return self.plan() };
        match step {
            Step::Rename(from, to) => {
                volume.rename(&from, &to);
                self.late_since = self.late_since.or((from == self.name).then_some(volume.clock));
            }
            Step::Create => _ = volume.create(&self.name),
            Step::Copy(name) => {
                let Some(&copy) = volume.names.get(&name) else {
                    volume.create(&name);
                    return self.steps.push_front(Step::Copy(name));
                };
                let (done, original) = (volume.inodes[copy].bytes.len(), &volume.inodes[self.file]);
                let (lines, rest) = (original.lines.clone(), original.bytes[done..].to_vec());
                let length = if rng.bool() { rest.len() } else { rng.usize(..=rest.len()) };
                volume.write(copy, done, &rest[..length]);
                (volume.inodes[self.file].copied_to, volume.inodes[copy].lines) =
                    (lines.end, lines);
                self.steps.push_front(if length == rest.len() {
                    Step::Truncate(copy)
                } else {
                    Step::Copy(name)
                });
            }
            Step::Truncate(copy) => {
                volume.truncate(self.file);
                volume.inodes[copy].is_known = false;
                let inode = &mut volume.inodes[self.file];
                self.excused.extend(inode.lines.start.max(inode.copied_to)..inode.lines.end);
                inode.lines = 0..0;
                self.offset *= usize::from(self.scheme == Scheme::CopyTruncateWithoutAppend);
            }
            Step::Compress(name) => {
                volume.create(&format!("{name}.gz"));
                let encoder = GzEncoder::new(Vec::new(), Compression::fast());
                self.steps.push_front(Step::Fill(name, 0, Box::new(encoder)));
            }
            Step::Fill(name, done, mut encoder) => {
                let (plain, archive) = (volume.names[&name], volume.names[&format!("{name}.gz")]);
                let (lines, rest) =
                    (volume.inodes[plain].lines.clone(), &volume.inodes[plain].bytes[done..]);
                let length = if rng.bool() { rest.len() } else { rng.usize(..=rest.len()) };
                let is_last = length == rest.len();
                encoder.write_all(&rest[..length]).unwrap();
                if is_last { encoder.try_finish() } else { encoder.flush() }.unwrap();
                volume.write(archive, 0, encoder.get_ref());
                (volume.inodes[plain].copied_to, volume.inodes[archive].lines) = (lines.end, lines);
                self.steps.push_front(if is_last {
                    Step::Unlink(name, Some(archive))
                } else {
                    Step::Fill(name, done + length, encoder)
                });
            }
            Step::Unlink(name, archive) => {
                let handle = volume.unlink(&name);
                let inode = &volume.inodes[handle];
                let only_here = inode.lines.start.max(inode.copied_to)..inode.lines.end;
                if inode.is_known { &mut self.fragile } else { &mut self.excused }
                    .extend(only_here);
                archive.into_iter().for_each(|archive| volume.inodes[archive].is_known = false);
                self.late_since = self.late_since.or((name == self.name).then_some(volume.clock));
            }
        }
    }

    fn plan(&mut self) {
        if self.late_since.is_some() || !std::mem::take(&mut self.may_rotate) {
            return;
        }
        let live = self.name.clone();
        if self.scheme == Scheme::Delete {
            return self.steps.extend([Step::Unlink(live, None), Step::Create]);
        }
        if self.rotations.len() == self.kept {
            self.steps.extend(self.rotations.pop_back().map(|name| Step::Unlink(name, None)));
        }
        for (index, name) in self.rotations.iter_mut().enumerate().rev().filter(|_| !self.is_dated)
        {
            let ending = if name.ends_with(".gz") { ".gz" } else { "" };
            let next = format!("{live}.{}{ending}", index + 2);
            self.steps.push_back(Step::Rename(std::mem::replace(name, next.clone()), next));
        }
        self.count += 1;
        let newest = if self.is_dated {
            format!("{live}-{}", 20_250_100 + self.count)
        } else {
            format!("{live}.1")
        };
        self.rotations.push_front(newest.clone());
        match self.scheme {
            Scheme::Rename => self.steps.extend([Step::Rename(live, newest), Step::Create]),
            _ => self.steps.push_back(Step::Copy(newest)),
        }
        if let Some(name) = self.compressed.and_then(|index| self.rotations.get_mut(index)) {
            self.steps.push_back(Step::Compress(name.clone()));
            name.push_str(".gz");
        }
    }
}
