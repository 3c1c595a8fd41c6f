//! The real file system, with globs to select files.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File, Metadata},
    io,
    os::unix::fs::{FileExt, MetadataExt},
    path::{self, Path, PathBuf},
    sync::Arc,
    time::UNIX_EPOCH,
};

use walkdir::{DirEntry, WalkDir};

use crate::{
    Descriptor, FileSystem, Glob, Identity, Stat,
    fs::{is_absence, unix_nanos},
};

/// This machine's files.
#[derive(Clone, Debug)]
pub struct Disk {
    /// The files to select.
    pub include: Vec<Glob>,
    /// Those of them to leave out, under whatever spelling or link they are found.
    pub exclude: Vec<Glob>,
    /// Whether to pass over a link that leads nowhere in silence.
    pub ignore_not_found: bool,
}

/// `exclude`, with its directories resolved for one listing.
struct Exclusions<'a> {
    globs: Vec<(&'a Glob, [Option<PathBuf>; 2])>,
    real_directories: HashMap<PathBuf, Option<PathBuf>>,
}

impl FileSystem for Disk {
    fn list(&self) -> Vec<(PathBuf, io::Result<Stat>)> {
        let (mut found, mut exclusions) = (Vec::new(), Exclusions::new(&self.exclude));
        for glob in &self.include {
            let literal = glob.literal().map(|path| (path.to_owned(), Ok(())));
            let walked = literal.is_none().then(|| walk(glob)).into_iter().flatten();
            for (path, walked) in literal.into_iter().chain(walked) {
                if !exclusions.cover(&path) {
                    let examined = walked.and_then(|()| self.examine(&path)).transpose();
                    found.extend(examined.map(|examined| (path, examined)));
                }
            }
        }
        found
    }

    fn read_dir(&self, directory: &Path) -> io::Result<Vec<(PathBuf, Stat)>> {
        let files = fs::read_dir(or_here(directory))?.flatten().filter_map(|entry| {
            let metadata = entry.metadata().ok().filter(Metadata::is_file)?;
            Some((directory.join(entry.file_name()), stat(&metadata)))
        });
        Ok(files.collect())
    }

    fn link_target(&self, path: &Path) -> Option<PathBuf> {
        let target = || Some(path.parent()?.join(path.read_link().ok()?));
        path.is_symlink().then(|| path.canonicalize().ok().or_else(target))?
    }

    fn stat(&self, path: &Path) -> io::Result<Stat> {
        Ok(stat(&fs::metadata(path)?))
    }

    fn open(&self, path: &Path) -> io::Result<Arc<dyn Descriptor>> {
        Ok(Arc::new(File::open(path)?))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }
}

impl Disk {
    /// None for a directory, or for nothing at all. Opening a pipe or a device could block.
    fn examine(&self, path: &Path) -> io::Result<Option<Stat>> {
        let problem = match fs::metadata(path) {
            Ok(metadata) if metadata.is_file() => return Ok(Some(stat(&metadata))),
            Ok(metadata) if metadata.is_dir() => return Ok(None),
            Ok(_) => "it is not a regular file; a pipe can feed the `stdin` source",
            Err(error) if !is_absence(&error) => return Err(error),
            Err(_) if self.ignore_not_found || !path.is_symlink() => return Ok(None),
            Err(_) => "it is a link that leads nowhere; `ignore_not_found` silences this",
        };
        Err(io::Error::other(problem))
    }
}

impl Descriptor for File {
    fn stat(&self) -> io::Result<Stat> {
        Ok(stat(&self.metadata()?))
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        FileExt::read_at(self, buffer, offset)
    }
}

/// The paths that match, and the directories that may hold a match and cannot be read.
fn walk(glob: &Glob) -> impl Iterator<Item = (PathBuf, io::Result<()>)> {
    let (root, mut linked) = (or_here(glob.base()), HashSet::new());
    let is_wanted = move |entry: &DirEntry| {
        // Under `**`, links between directories could otherwise multiply the paths without end.
        let is_link = entry.file_type().is_dir() && entry.path_is_symlink();
        glob.admits(entry.file_name().as_ref(), entry.depth())
            && (!is_link
                || glob.depth() < usize::MAX
                || linked.insert(entry.path().canonicalize().ok()))
    };
    let entries = WalkDir::new(root).follow_links(true).max_open(1).max_depth(glob.depth());
    entries.into_iter().filter_entry(is_wanted).filter_map(move |entry| {
        let (path, error) = match entry {
            Ok(entry) => (entry.into_path(), None),
            // It is none for a link back to a directory that is being walked.
            Err(error) => (error.path().unwrap_or(root).to_owned(), Some(error.into_io_error()?)),
        };
        let below = path.strip_prefix(root).ok()?;
        let walked = match error {
            _ if glob.includes(below) && below != Path::new("") => Ok(()),
            Some(error) if !is_absence(&error) && path.is_dir() => Err(error),
            _ => return None,
        };
        Some((if glob.base() == Path::new("") { below.to_owned() } else { path }, walked))
    })
}

impl<'a> Exclusions<'a> {
    fn new(globs: &'a [Glob]) -> Self {
        let bases = |base: &Path| [path::absolute(base).ok(), base.canonicalize().ok()];
        let globs = globs.iter().map(|glob| (glob, bases(or_here(glob.base())))).collect();
        Self { globs, real_directories: HashMap::new() }
    }

    fn cover(&mut self, path: &Path) -> bool {
        let Some((directory, name)) = path.parent().zip(path.file_name()) else { return false };
        if self.globs.is_empty() {
            return false;
        }
        let real = self.real_directories.entry(directory.into());
        let real = real.or_insert_with(|| or_here(directory).canonicalize().ok());
        let spellings = [
            path::absolute(path).ok(),
            real.as_ref().map(|real| real.join(name)),
            path.is_symlink().then(|| path.canonicalize().ok()).flatten(),
        ];
        self.globs.iter().any(|(glob, bases)| {
            let mut below = spellings.iter().flatten().flat_map(|spelling| {
                bases.iter().flatten().filter_map(|base| spelling.strip_prefix(base).ok())
            });
            let mut written = [Some(path), spellings[2].as_deref()].into_iter().flatten();
            written.any(|path| glob.excludes_as_written(path))
                || below.any(|below| glob.excludes(below))
        })
    }
}

fn or_here(directory: &Path) -> &Path {
    if directory == Path::new("") { Path::new(".") } else { directory }
}

fn stat(metadata: &Metadata) -> Stat {
    let created = metadata.created().ok().map(unix_nanos);
    Stat {
        identity: Identity { device: metadata.dev(), inode: metadata.ino(), created },
        size: metadata.len(),
        modified: metadata.modified().unwrap_or(UNIX_EPOCH),
        changed: (metadata.ctime(), metadata.ctime_nsec()),
        is_deleted: metadata.nlink() == 0,
    }
}
