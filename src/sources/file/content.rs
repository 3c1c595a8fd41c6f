//! The bytes of one file on disk, decompressed if it is gzip.

use std::{
    fs::{self, File, Metadata},
    io::{self, Read, Seek},
    os::unix::fs::{FileExt, MetadataExt},
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
    time::{SystemTime, UNIX_EPOCH},
};

use bytes::BytesMut;
use flate2::read::MultiGzDecoder;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};
use tokio::sync::{Semaphore, SemaphorePermit};

/// Half of the descriptors that the process may have. Files beyond it are opened for each read.
static DESCRIPTORS: LazyLock<Semaphore> = LazyLock::new(|| {
    let maximum = getrlimit(Resource::Nofile).maximum;
    // If this is refused, the limit that there is will do.
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).ok();
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    Semaphore::new((limit / 2).min(1 << 20) as usize)
});

/// What stays the same when a file is renamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Identity {
    pub device: u64,
    pub inode: u64,
    /// In Unix nanoseconds, if the file system records it. It tells a reused inode apart.
    pub created: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stat {
    pub identity: Identity,
    pub size: u64,
    pub modified: SystemTime,
    /// Moves on a rename as well.
    pub changed: (i64, i64),
    pub is_deleted: bool,
}

pub(super) struct Content {
    pub path: PathBuf,
    /// As of the last [`refresh`](Self::refresh).
    pub stat: Stat,
    pub is_gzip: bool,
    held: Option<(Arc<File>, SemaphorePermit<'static>)>,
    /// A decoder, and the offset that it has reached.
    inflating: Option<(Box<MultiGzDecoder<Arc<File>>>, u64)>,
}

pub(super) fn unix_nanos(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64)
}

impl Stat {
    pub fn of(path: &Path) -> io::Result<Self> {
        fs::metadata(path).map(Self::from)
    }

    pub fn is_written_since(&self, earlier: &Self) -> bool {
        (self.size, self.modified) != (earlier.size, earlier.modified)
    }
}

impl From<Metadata> for Stat {
    fn from(metadata: Metadata) -> Self {
        let created = metadata.created().ok().map(unix_nanos);
        Self {
            identity: Identity { device: metadata.dev(), inode: metadata.ino(), created },
            size: metadata.len(),
            modified: metadata.modified().unwrap_or(UNIX_EPOCH),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
            is_deleted: metadata.nlink() == 0,
        }
    }
}

impl Content {
    pub fn open(path: &Path) -> io::Result<Self> {
        let permit = DESCRIPTORS.try_acquire().ok();
        let file = File::open(path)?;
        let (stat, is_gzip) = (file.metadata()?.into(), is_gzip(&file)?);
        let held = permit.map(|permit| (Arc::new(file), permit));
        Ok(Self { path: path.into(), stat, is_gzip, held, inflating: None })
    }

    /// Looks at the file again. Like every method, it fails with `NotFound` if the file is not
    /// held open and has left its path.
    pub fn refresh(&mut self) -> io::Result<()> {
        let stat = match &self.held {
            Some((file, _)) => file.metadata()?.into(),
            None => self.confirm(Stat::of(&self.path)?)?,
        };
        if self.stat.size < 2 && stat.size >= 2 {
            self.is_gzip = is_gzip(&*self.file()?)?;
        }
        self.stat = stat;
        Ok(())
    }

    pub fn is_at_its_path(&self) -> bool {
        Stat::of(&self.path).and_then(|stat| self.confirm(stat)).is_ok()
    }

    /// The offset past which there is nothing to read.
    pub fn end(&self) -> u64 {
        if self.is_gzip { u64::MAX } else { self.stat.size }
    }

    /// Appends up to `length` bytes from `offset` to `buffer`, and none only at the end.
    pub fn read(&mut self, offset: u64, length: usize, buffer: &mut BytesMut) -> io::Result<usize> {
        let start = buffer.len();
        buffer.resize(start + length, 0);
        let space = &mut buffer[start..];
        let count = if self.is_gzip {
            self.inflate(offset, space)
        } else {
            self.file().and_then(|file| file.read_at(space, offset))
        };
        buffer.truncate(start + count.as_ref().unwrap_or(&0));
        count
    }

    /// Up to `length` bytes from `offset`, for a look that leaves no decoder behind.
    pub fn peek(&mut self, offset: u64, length: usize) -> io::Result<BytesMut> {
        let mut bytes = BytesMut::new();
        while bytes.len() < length {
            match self.read(offset + bytes.len() as u64, length - bytes.len(), &mut bytes) {
                Ok(1..) => {}
                Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(error),
                _ => break,
            }
        }
        self.inflating = None;
        Ok(bytes)
    }

    fn inflate(&mut self, offset: u64, space: &mut [u8]) -> io::Result<usize> {
        let (mut decoder, reached) = match self.inflating.take() {
            Some((decoder, reached)) if reached <= offset => (decoder, reached),
            _ => {
                let mut file = self.file()?;
                file.rewind()?;
                (Box::new(MultiGzDecoder::new(file)), 0)
            }
        };
        io::copy(&mut decoder.by_ref().take(offset - reached), &mut io::sink())?;
        let count = decoder.read(space)?;
        self.inflating = (count > 0).then_some((decoder, offset + count as u64));
        Ok(count)
    }

    fn file(&self) -> io::Result<Arc<File>> {
        if let Some((file, _)) = &self.held {
            return Ok(Arc::clone(file));
        }
        let file = File::open(&self.path)?;
        self.confirm(file.metadata()?.into())?;
        Ok(Arc::new(file))
    }

    fn confirm(&self, stat: Stat) -> io::Result<Stat> {
        if stat.identity == self.stat.identity {
            Ok(stat)
        } else {
            Err(io::ErrorKind::NotFound.into())
        }
    }
}

fn is_gzip(file: &File) -> io::Result<bool> {
    let mut magic = [0; 2];
    file.read_at(&mut magic, 0)?;
    Ok(magic == [0x1f, 0x8b])
}
