//! The bytes of a regular file, which may still be growing.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crc32fast::Hasher;

use super::{Halt, Meter, Stat};
use crate::error::ReadErrorKind;
use crate::limits::SAMPLE;

/// How many of the bytes last read must still be there at the next read.
const WATCHED: usize = 1024;

/// How a file is kept between two reads.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Open,
    /// Opened again for each read, to spare descriptors.
    Closed,
    /// Open, and with no end until it is said to be [complete](Disk::complete).
    Growing,
    /// Growing, and a log: its last row is torn unless it has a line break.
    Followed,
}

/// A clone reads the same file, at an offset of its own.
#[derive(Clone)]
pub(crate) struct Disk {
    path: PathBuf,
    access: Access,
    file: Option<Arc<File>>,
    /// As it was when it was opened.
    stat: Stat,
    is_complete: Arc<AtomicBool>,
    offset: u64,
    /// What the file had just before `offset`.
    watched: Vec<u8>,
    pub(super) meter: Meter,
}

impl Disk {
    pub(crate) fn open(path: &Path, access: Access, meter: Meter) -> io::Result<Self> {
        let file = File::open(path)?;
        let stat = Stat::of(&file.metadata()?);
        Ok(Self {
            path: path.to_owned(),
            file: (access != Access::Closed).then(|| Arc::new(file)),
            access,
            stat,
            is_complete: Arc::new(matches!(access, Access::Open | Access::Closed).into()),
            offset: 0,
            watched: Vec::new(),
            meter,
        })
    }

    pub(crate) fn stat(&self) -> Stat {
        self.stat
    }

    pub(crate) fn restat(&self) -> Result<Stat, ReadErrorKind> {
        let now = self.file.as_ref().map_or_else(|| fs::metadata(&self.path), |it| it.metadata());
        now.map(|it| Stat::of(&it)).map_err(ReadErrorKind::Io)
    }

    /// The folder that it is in now, or was deleted from, if the system tells.
    pub(crate) fn folder(&self) -> Option<PathBuf> {
        #[cfg(target_os = "linux")]
        if let Some(file) = &self.file {
            let link = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file));
            return Some(fs::read_link(link).ok()?.parent()?.to_owned());
        }
        None
    }

    pub(super) fn is_followed(&self) -> bool {
        self.access == Access::Followed
    }

    /// Makes the end of a followed file final, for every clone.
    pub(crate) fn complete(&self) {
        self.is_complete.store(true, Relaxed);
    }

    /// Its first [`SAMPLE`] bytes as they are stored.
    pub(crate) fn head(&self) -> Result<Vec<u8>, ReadErrorKind> {
        let bytes = &mut [0; SAMPLE];
        self.read_at(0, bytes).map(|count| bytes[..count].to_vec())
    }

    /// The CRC-32 of the first and last [`SAMPLE`] bytes as they are stored, if there are `size`.
    pub(crate) fn sample(&self, size: u64) -> Option<u32> {
        self.restat().ok().filter(|it| it.len == size)?;
        self.sample_of_start(size)
    }

    /// What [`sample`](Self::sample) would be if the file ended after `size` bytes.
    pub(crate) fn sample_of_start(&self, size: u64) -> Option<u32> {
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
        Ok(Self { stat: self.restat()?, ..self.at(0) })
    }

    /// Makes the meter, which a file's generations share, show this one from its start.
    pub(super) fn reset_meter(&self) {
        self.meter.reset(self.stat.len);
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
                let now = Stat::of(&reopened.metadata().map_err(ReadErrorKind::Io)?);
                if now.identity != self.stat.identity {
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

    fn read_next(&mut self, buffer: &mut [u8]) -> Result<usize, Halt> {
        let count = self.read_at(self.offset, buffer)?;
        self.watch(&buffer[..count])?;
        if count == 0 && self.has_shrunk() {
            return Err(ReadErrorKind::Overwritten.into());
        }
        if count == 0 && !self.is_complete.load(Relaxed) {
            return Err(Halt::Waiting);
        }
        self.offset += count as u64;
        self.meter.set_read(self.offset);
        Ok(count)
    }

    fn has_shrunk(&self) -> bool {
        self.offset < self.stat.len && self.restat().is_ok_and(|it| it.len < self.stat.len)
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
        Ok(self.read_next(buffer)?)
    }
}
