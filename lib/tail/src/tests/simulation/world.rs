//! The apps and their volume as a [`FileSystem`], in which they act between any two of its calls.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard},
};

use fastrand::Rng;

use super::{
    app::App,
    volume::{Handle, Volume},
};
use crate::{Descriptor, FileSystem, Stat};

pub struct World {
    pub volume: Volume,
    pub apps: Vec<App>,
    pub rng: Rng,
    /// The odds that something happens before a call.
    pub unrest: f32,
    /// Only the live names are selected, and not the rotated ones.
    pub is_narrow: bool,
    pub listings: usize,
}

#[derive(Clone)]
pub struct Shared(pub Arc<Mutex<World>>);

struct Open(Shared, Handle);

impl World {
    pub fn act(&mut self) {
        let index = self.rng.usize(..self.apps.len());
        let app = &mut self.apps[index];
        match self.rng.u8(..5) {
            0 | 1 => app.write(&mut self.volume, &mut self.rng),
            _ => app.rotate(&mut self.volume, &mut self.rng),
        }
        app.may_rotate |= !self.is_narrow;
    }

    pub fn selected(&self) -> Vec<String> {
        let names = self.volume.names.keys();
        names.filter(|name| !self.is_narrow || name.ends_with(".log")).cloned().collect()
    }

    fn find(&self, path: &Path) -> io::Result<Handle> {
        Ok(*self.volume.names.get(path.to_str().unwrap()).ok_or(io::ErrorKind::NotFound)?)
    }
}

impl Shared {
    pub fn lock(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    fn call(&self) -> MutexGuard<'_, World> {
        let mut world = self.lock();
        while world.rng.f32() < world.unrest {
            world.act();
        }
        world
    }

    /// Names are read first and looked at one by one, so that a file can be missed.
    fn stat_each(&self, names: Vec<String>) -> impl Iterator<Item = (PathBuf, Stat)> {
        names
            .into_iter()
            .filter_map(|name| Some((name.clone().into(), self.stat(name.as_ref()).ok()?)))
    }
}

impl FileSystem for Shared {
    fn list(&self) -> Vec<(PathBuf, io::Result<Stat>)> {
        self.lock().listings += 1;
        let names = self.call().selected();
        self.stat_each(names).map(|(path, stat)| (path, Ok(stat))).collect()
    }

    fn read_dir(&self, _: &Path) -> io::Result<Vec<(PathBuf, Stat)>> {
        let names = self.call().volume.names.keys().cloned().collect();
        Ok(self.stat_each(names).collect())
    }

    fn link_target(&self, _: &Path) -> Option<PathBuf> {
        None
    }

    fn stat(&self, path: &Path) -> io::Result<Stat> {
        let world = self.call();
        Ok(world.volume.inodes[world.find(path)?].stat)
    }

    fn open(&self, path: &Path) -> io::Result<Arc<dyn Descriptor>> {
        let mut world = self.call();
        let handle = world.find(path)?;
        world.volume.inodes[handle].opened += 1;
        Ok(Arc::new(Open(self.clone(), handle)))
    }

    fn remove(&self, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::PermissionDenied.into())
    }
}

impl Descriptor for Open {
    fn stat(&self) -> io::Result<Stat> {
        Ok(self.0.call().volume.inodes[self.1].stat)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let world = self.0.call();
        let mut rest = world.volume.inodes[self.1].bytes.get(offset as usize..).unwrap_or_default();
        io::Read::read(&mut rest, buffer)
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.0.lock().volume.inodes[self.1].opened -= 1;
    }
}
