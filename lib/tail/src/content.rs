//! The bytes of one file, decompressed, whether or not it is held open.

use std::{io, ops::Range, path::Path, sync::Arc};

use bytes::BytesMut;
use encoding_rs::Encoding;

use crate::{
    Descriptor, FileSystem, Stat,
    archive::{Archive, Compression, MAGIC_BYTES},
    mark::{self, Mark, WINDOW},
};

/// How much of its beginning stands for a file whose end cannot be looked at.
pub const SAMPLE_BYTES: u64 = 64 << 10;

/// If it is not held and has left its path, every method fails with `NotFound`.
pub struct Content {
    fs: Arc<dyn FileSystem>,
    /// Where it was last found.
    pub path: Arc<Path>,
    /// As of the last [`refresh`](Self::refresh).
    pub stat: Stat,
    /// What its byte order mark says, as of the last [`recognise`](Self::recognise).
    pub encoding: Option<&'static Encoding>,
    held: Option<Arc<dyn Descriptor>>,
    archive: Option<Box<Archive>>,
}

/// What a file has where a mark would be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Match {
    Same,
    Different,
    /// It ends before, and nothing was compared.
    Shorter,
}

impl Content {
    /// Opens the file and holds it.
    pub fn open(fs: &Arc<dyn FileSystem>, path: Arc<Path>) -> io::Result<Self> {
        let descriptor = fs.open(&path)?;
        let (fs, stat) = (Arc::clone(fs), descriptor.stat()?);
        Ok(Self { fs, path, stat, encoding: None, held: Some(descriptor), archive: None })
    }

    pub fn is_held(&self) -> bool {
        self.held.is_some()
    }

    pub fn hold(&mut self) -> io::Result<()> {
        self.held = Some(self.descriptor()?);
        Ok(())
    }

    pub fn release(&mut self) {
        self.held = None;
    }

    pub fn refresh(&mut self) -> io::Result<()> {
        self.stat = match &self.held {
            Some(descriptor) => descriptor.stat()?,
            None => self.stat_path()?,
        };
        Ok(())
    }

    /// Looks at it through its path.
    pub fn stat_path(&self) -> io::Result<Stat> {
        self.confirm(self.fs.stat(&self.path)?)
    }

    /// Finds out from its first bytes how it is written.
    pub fn recognise(&mut self) -> io::Result<()> {
        self.archive = None;
        let mut first = self.read(0..MAGIC_BYTES)?;
        if let Some(compression) = Compression::of(&first) {
            self.archive = Some(Box::new(Archive::new(compression)));
            first = self.read(0..MAGIC_BYTES)?;
        }
        self.encoding = Encoding::for_bom(&first).map(|(encoding, _)| encoding);
        Ok(())
    }

    pub fn is_archive(&self) -> bool {
        self.archive.is_some()
    }

    /// Why an archive has been seen to end too soon since it was recognised.
    pub fn damage(&self) -> Option<&io::Error> {
        self.archive.as_ref()?.damage.as_ref()
    }

    /// Frees what makes the next read of an archive quick.
    pub fn rest(&mut self) {
        self.archive.iter_mut().for_each(|archive| archive.rest());
    }

    /// The offset past which there was nothing at the last look.
    pub fn end(&self) -> u64 {
        if self.is_archive() { u64::MAX } else { self.stat.size }
    }

    /// The bytes in `range`, and fewer only at the end.
    pub fn read(&mut self, range: Range<u64>) -> io::Result<BytesMut> {
        if let Some(mut archive) = self.archive.take() {
            let bytes = archive.read(range, || self.descriptor()).map(BytesMut::from);
            self.archive = Some(archive);
            return bytes;
        }
        let descriptor = self.descriptor()?;
        let (mut bytes, mut filled) = (BytesMut::zeroed((range.end - range.start) as usize), 0);
        while filled < bytes.len() {
            match descriptor.read_at(&mut bytes[filled..], range.start + filled as u64)? {
                0 => bytes.truncate(filled),
                count => filled += count,
            }
        }
        Ok(bytes)
    }

    /// None if it ends before `offset`.
    pub fn mark(&mut self, offset: u64, lines: u64) -> io::Result<Option<Mark>> {
        let first = self.read(mark::head(offset))?;
        let head = mark::checksum(&first);
        let last = if offset > WINDOW { self.read(mark::tail(offset))? } else { first };
        let is_whole = last.len() as u64 == offset.min(WINDOW);
        Ok(is_whole.then(|| Mark { offset, lines, head, tail: mark::checksum(&last) }))
    }

    pub fn compare(&mut self, mark: &Mark) -> io::Result<Match> {
        // A checkpoint can name an offset that no file has.
        if mark.offset > i64::MAX as u64 {
            return Ok(Match::Shorter);
        }
        Ok(match self.mark(mark.offset, mark.lines)? {
            Some(own) if own == *mark => Match::Same,
            Some(_) => Match::Different,
            None => Match::Shorter,
        })
    }

    pub fn has(&mut self, mark: &Mark) -> io::Result<bool> {
        Ok(self.compare(mark)? == Match::Same)
    }

    /// A mark as far in as is cheap to get, and not among NULs that may yet be filled in.
    pub fn probe(&mut self) -> io::Result<Mark> {
        let (size, sample) = (self.stat.size, 0..self.end().min(SAMPLE_BYTES));
        for range in (!self.is_archive()).then(|| mark::tail(size)).into_iter().chain([sample]) {
            if let Some(last) = self.read(range.clone())?.iter().rposition(|byte| *byte != 0) {
                return Ok(self.mark(range.start + last as u64 + 1, 0)?.unwrap_or_default());
            }
        }
        Ok(Mark::default())
    }

    /// The mark at its very end, which is known to be at or after `from`.
    pub fn last_mark(&mut self, from: u64) -> io::Result<Option<Mark>> {
        let mut end = from;
        while let count @ 1.. = self.read(end..end + SAMPLE_BYTES)?.len() {
            end += count as u64;
        }
        self.mark(end, 0)
    }

    fn descriptor(&self) -> io::Result<Arc<dyn Descriptor>> {
        if let Some(descriptor) = &self.held {
            return Ok(Arc::clone(descriptor));
        }
        let descriptor = self.fs.open(&self.path)?;
        self.confirm(descriptor.stat()?).map(|_| descriptor)
    }

    fn confirm(&self, stat: Stat) -> io::Result<Stat> {
        let is_same = stat.identity == self.stat.identity;
        if is_same { Ok(stat) } else { Err(io::ErrorKind::NotFound.into()) }
    }
}
