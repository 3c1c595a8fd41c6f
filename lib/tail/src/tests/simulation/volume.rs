//! One directory in memory.

use std::{
    collections::BTreeMap,
    ops::Range,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use crate::{Identity, Stat};

/// Indexes [`Volume::inodes`], and is never reused, unlike an inode's number.
pub type Handle = usize;

#[derive(Default)]
pub struct Volume {
    /// Since the simulation began.
    pub clock: Duration,
    pub names: BTreeMap<String, Handle>,
    pub inodes: Vec<Inode>,
    /// Without the time of birth, a new file can have the very identity of a deleted one.
    pub records_birth: bool,
}

pub struct Inode {
    pub stat: Stat,
    pub bytes: Vec<u8>,
    /// How many descriptors there are for it, of anybody's.
    pub opened: usize,
    /// The numbers of the lines that it has, and how many of them another file has too.
    pub lines: Range<u64>,
    pub copied_to: u64,
    /// The follower has had the chance to hold it open.
    pub is_known: bool,
}

impl Volume {
    pub fn wall(&self) -> SystemTime {
        UNIX_EPOCH + Duration::from_secs(1_000_000) + self.clock
    }

    pub fn create(&mut self, name: &str) -> Handle {
        let is_taken = |number| {
            let mut inodes = self.inodes.iter().filter(|inode| inode.stat.identity.inode == number);
            inodes.any(|inode| !inode.stat.is_deleted || inode.opened > 0)
        };
        let inode = (1..).find(|number| !is_taken(*number)).unwrap();
        let created = self.records_birth.then_some(self.inodes.len() as u64);
        let (identity, modified) = (Identity { device: 1, inode, created }, self.wall());
        let stat = Stat { identity, size: 0, modified, changed: (0, 0), is_deleted: false };
        let (bytes, lines) = (Vec::new(), 0..0);
        self.inodes.push(Inode { stat, bytes, opened: 0, lines, copied_to: 0, is_known: false });
        assert_eq!(self.names.insert(name.into(), self.inodes.len() - 1), None);
        self.touch(self.inodes.len() - 1);
        self.inodes.len() - 1
    }

    pub fn write(&mut self, handle: Handle, offset: usize, bytes: &[u8]) {
        let content = &mut self.inodes[handle].bytes;
        content.resize(content.len().max(offset + bytes.len()), 0);
        content[offset..][..bytes.len()].copy_from_slice(bytes);
        self.written(handle);
    }

    pub fn truncate(&mut self, handle: Handle) {
        self.inodes[handle].bytes.clear();
        self.written(handle);
    }

    pub fn rename(&mut self, from: &str, to: &str) {
        let handle = self.names.remove(from).unwrap();
        assert_eq!(self.names.insert(to.into(), handle), None);
        self.touch(handle);
    }

    pub fn unlink(&mut self, name: &str) -> Handle {
        let handle = self.names.remove(name).unwrap();
        self.touch(handle).is_deleted = true;
        handle
    }

    fn written(&mut self, handle: Handle) {
        let (size, now) = (self.inodes[handle].bytes.len() as u64, self.wall());
        let stat = self.touch(handle);
        (stat.size, stat.modified) = (size, now);
    }

    fn touch(&mut self, handle: Handle) -> &mut Stat {
        self.clock += Duration::from_micros(1);
        let stat = &mut self.inodes[handle].stat;
        stat.changed.0 += 1;
        stat
    }
}
