//! The bytes of a regular file, which may still be growing.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crc32fast::Hasher;

use super::halt::Interruption;
use super::{Meter, SAMPLE};
use crate::ReadErrorKind;

/// How many of the bytes last read must still be there at the next read.
const WATCHED: usize = 1024;

/// What stays the same when a file is renamed, and differs for the one that takes its name.
#[cfg(unix)]
pub(crate) fn identity(metadata: &Metadata) -> u64 {
    std::os::unix::fs::MetadataExt::ino(metadata)
}

#[cfg(not(unix))]
pub(crate) fn identity(metadata: &Metadata) -> u64 {
    let created =
        metadata.created().ok().and_then(|it| it.duration_since(std::time::UNIX_EPOCH).ok());
    created.map_or(0, |time| time.as_nanos() as u64)
}

/// How a file is kept between two reads.
#[derive(Debug, Clone)]
pub(crate) enum Access {
    Open,
    /// Opened again for each read, to spare descriptors.
    Closed,
    /// Open, and with no end until another file is being written under this name.
    Followed(PathBuf),
}

/// A clone reads the same file, at an offset of its own.
#[derive(Clone)]
pub(crate) struct Disk {
    path: PathBuf,
    access: Access,
    file: Option<Arc<File>>,
    identity: u64,
    size_at_open: u64,
    offset: u64,
    /// What the file had just before `offset`.
    watched: Vec<u8>,
    pub(super) meter: Meter,
}

impl Disk {
    pub(crate) fn open(path: &Path, access: Access, meter: Meter) -> io::Result<Self> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        Ok(Self {
            path: path.to_owned(),
            file: (!matches!(access, Access::Closed)).then(|| Arc::new(file)),
            access,
            identity: identity(&metadata),
            size_at_open: metadata.len(),
            offset: 0,
            watched: Vec::new(),
            meter,
        })
    }

    pub(crate) fn identity(&self) -> u64 {
        self.identity
    }

    pub(crate) fn metadata(&self) -> io::Result<Metadata> {
        self.file.as_ref().map_or_else(|| fs::metadata(&self.path), |file| file.metadata())
    }

    pub(super) fn is_followed(&self) -> bool {
        matches!(self.access, Access::Followed(_))
    }

    /// The CRC-32 of the first and last [`SAMPLE`] bytes as they are stored, if there are `size`.
    pub(crate) fn sample(&self, size: u64) -> Option<u32> {
        self.metadata().ok().filter(|it| it.len() == size)?;
        let (mut checksum, len) = (Hasher::new(), size.min(SAMPLE as u64));
        for offset in [0, size - len] {
            let bytes = &mut [0; SAMPLE][..len as usize];
            self.read_at(offset, bytes).ok().filter(|&count| count == bytes.len())?;
            checksum.update(bytes);
        }
        Some(checksum.finalize())
    }

    /// The same file from its start, with the size that it has now.
    pub(crate) fn refreshed(&self) -> Result<Self, ReadErrorKind> {
        let size_at_open = self.metadata().map_err(ReadErrorKind::Io)?.len();
        Ok(Self { size_at_open, ..self.at(0) })
    }

    /// Makes the meter, which a file's generations share, show this one from its start.
    pub(super) fn reset_meter(&self) {
        self.meter.reset(self.size_at_open);
    }

    pub(super) fn at(&self, offset: u64) -> Self {
        Self { offset, watched: Vec::new(), ..self.clone() }
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize, ReadErrorKind> {
        let reopened;
        let mut file = match &self.file {
            Some(file) => &**file,
            None => {
                reopened = File::open(&self.path).map_err(ReadErrorKind::Io)?;
                if identity(&reopened.metadata().map_err(ReadErrorKind::Io)?) != self.identity {
                    return Err(ReadErrorKind::Overwritten);
                }
                &reopened
            }
        };
        loop {
            match file.seek(SeekFrom::Start(offset)).and_then(|_| file.read(buffer)) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result.map_err(ReadErrorKind::Io),
            }
        }
    }

    /// Returns `None` if there is nothing yet.
    fn read_next(&mut self, buffer: &mut [u8]) -> Result<Option<usize>, ReadErrorKind> {
        let mut count = self.read_at(self.offset, buffer)?;
        let is_final = match &self.access {
            Access::Followed(name) => count == 0 && self.is_superseded(name),
            Access::Open | Access::Closed => true,
        };
        if is_final && self.is_followed() {
            // The writer may have added to this file just before it moved on.
            count = self.read_at(self.offset, buffer)?;
        }
        self.watch(&buffer[..count])?;
        if count == 0 && self.has_shrunk() {
            return Err(ReadErrorKind::Overwritten);
        }
        if count == 0 && !is_final {
            return Ok(None);
        }
        self.offset += count as u64;
        self.meter.set_read(self.offset);
        Ok(Some(count))
    }

    fn has_shrunk(&self) -> bool {
        self.offset < self.size_at_open
            && self.metadata().is_ok_and(|it| it.len() < self.size_at_open)
    }

    /// While the new file is empty, the writer may not have left the old one.
    fn is_superseded(&self, name: &Path) -> bool {
        fs::metadata(name).is_ok_and(|new| identity(&new) != self.identity && new.len() > 0)
    }

    /// Checks that `new` follows what was read before. The size would not show a file that was
    /// truncated and has grown again.
    fn watch(&mut self, new: &[u8]) -> Result<(), ReadErrorKind> {
        let now = &mut [0; WATCHED][..self.watched.len()];
        let count = self.read_at(self.offset - now.len() as u64, now)?;
        if now[..count] != self.watched {
            return Err(ReadErrorKind::Overwritten);
        }
        self.watched.extend_from_slice(&new[new.len().saturating_sub(WATCHED)..]);
        self.watched.drain(..self.watched.len().saturating_sub(WATCHED));
        Ok(())
    }
}

impl Read for Disk {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(self.read_next(buffer).map_err(Interruption::Failed)?.ok_or(Interruption::Waiting)?)
    }
}
