//! A file's bytes, decompressed if need be.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use flate2::read::MultiGzDecoder;

use super::Progress;
use crate::ReadErrorKind;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

pub(super) struct Content {
    file: Counted,
    /// Reads through its own handle on `file`, with which it shares a cursor.
    gzip: Option<MultiGzDecoder<Counted>>,
}

impl Content {
    pub(super) fn open(path: &Path) -> Result<Self, ReadErrorKind> {
        // Asked first, because opening a pipe blocks until it has a writer.
        if !fs::metadata(path).map_err(ReadErrorKind::Io)?.is_file() {
            return Err(ReadErrorKind::NotAFile);
        }
        File::open(path).and_then(Self::new).map_err(ReadErrorKind::Io)
    }

    fn new(file: File) -> io::Result<Self> {
        let progress = Progress::new(file.metadata()?.len());
        let mut content = Self { file: Counted { file, progress }, gzip: None };
        let mut magic = Vec::new();
        (&mut content.file).take(GZIP_MAGIC.len() as u64).read_to_end(&mut magic)?;
        content.restart(0, magic == GZIP_MAGIC)?;
        Ok(content)
    }

    fn restart(&mut self, offset: u64, gzip: bool) -> io::Result<()> {
        let Counted { file, progress } = &mut self.file;
        progress.set(file.seek(SeekFrom::Start(offset))?);
        if gzip {
            let file = Counted { file: file.try_clone()?, progress: progress.clone() };
            self.gzip = Some(MultiGzDecoder::new(file));
        }
        Ok(())
    }

    /// Moves to `offset` in a plain file, and to the start in gzip. Returns where that is.
    pub(super) fn seek_towards(&mut self, offset: u64) -> Result<u64, ReadErrorKind> {
        let gzip = self.gzip.is_some();
        let offset = if gzip { 0 } else { offset };
        self.restart(offset, gzip).map_err(ReadErrorKind::Io)?;
        Ok(offset)
    }

    /// Reads some bytes, or none at the end.
    pub(super) fn read(&mut self, buffer: &mut [u8]) -> Result<usize, ReadErrorKind> {
        let Some(gzip) = &mut self.gzip else {
            return self.file.read(buffer).map_err(ReadErrorKind::Io);
        };
        gzip.read(buffer).map_err(|error| match error.raw_os_error() {
            Some(_) => ReadErrorKind::Io(error),
            None => ReadErrorKind::Gzip(error),
        })
    }

    pub(super) fn progress(&self) -> &Progress {
        &self.file.progress
    }
}

/// A file that reports its progress, and that a signal does not interrupt.
struct Counted {
    file: File,
    progress: Progress,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.file.read(buffer) {
                Ok(count) => {
                    self.progress.set(self.progress.bytes_read() + count as u64);
                    return Ok(count);
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }
}
