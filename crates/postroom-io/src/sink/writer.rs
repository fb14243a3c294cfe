//! Appends to the one part that is in progress.

use std::path::{Path, PathBuf};

use postroom::fs::File;

use super::WriteError;
use super::folder::Folder;
use super::saved::InProgress;

const BUFFER: usize = 64 * 1024;

/// Unlike a `BufWriter`, it writes nothing when dropped, which may be after a failure.
pub(super) struct Writer {
    /// Its length includes the buffer.
    pub(super) state: InProgress,
    file: Box<dyn File>,
    path: PathBuf,
    buffer: Vec<u8>,
    synced: bool,
}

impl Writer {
    pub(super) fn open(folder: &mut Folder, state: InProgress) -> Result<Self, WriteError> {
        let (file, path) = folder.open(&state.part)?;
        // Not synced even if nothing is appended, or a power cut could undo the truncation.
        Ok(Self { state, file, path, buffer: Vec::with_capacity(BUFFER), synced: false })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    #[inline]
    pub(super) fn append(&mut self, text: &[u8]) -> Result<(), WriteError> {
        if self.buffer.len() + text.len() > BUFFER {
            self.write_buffer()?;
        }
        self.buffer.extend_from_slice(text);
        self.state.part.length += text.len() as u64;
        self.synced = false;
        Ok(())
    }

    pub(super) fn sync(&mut self) -> Result<(), WriteError> {
        if !self.synced {
            self.write_buffer()?;
            self.file.sync().map_err(WriteError::io("sync the file", &self.path))?;
            self.synced = true;
        }
        Ok(())
    }

    fn write_buffer(&mut self) -> Result<(), WriteError> {
        let written = self.file.write_all(&self.buffer).and_then(|()| self.file.flush());
        self.buffer.clear();
        written.map_err(WriteError::io("write the file", &self.path))
    }
}
