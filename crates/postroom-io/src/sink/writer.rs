//! Appends to one part that is in progress.

use std::path::{Path, PathBuf};

use postroom::fs::File;

use super::encoder::Encoder;
use super::folder::Folder;
#[cfg(feature = "parquet")]
use super::parquet::{ROW_GROUP_BYTES, Table};
use super::rolling::Times;
use super::saved::InProgress;
use super::{WriteError, name};

const BUFFER: usize = 64 * 1024;

/// Unlike a `BufWriter`, it writes nothing when dropped, which may be after a failure.
pub(super) struct Writer {
    /// Its length is without the buffer.
    pub(super) state: InProgress,
    pub(super) partition: String,
    pub(super) times: Times,
    /// If there is none, the file is opened for each write.
    file: Option<Box<dyn File>>,
    path: PathBuf,
    buffer: Vec<u8>,
    buffer_limit: usize,
    #[cfg(feature = "parquet")]
    table: Option<Box<Table>>,
    synced: bool,
}

impl Writer {
    pub(super) fn open(
        folder: &mut Folder,
        state: InProgress,
        times: Times,
        stays_open: bool,
    ) -> Result<Self, WriteError> {
        Ok(Self {
            partition: name::split(&state.part.name).0.to_owned(),
            times,
            file: Some(folder.open(&state.part)?).filter(|_| stays_open),
            path: folder.unfinished(&state.part),
            buffer: Vec::with_capacity(if stays_open { BUFFER } else { 0 }),
            buffer_limit: BUFFER,
            #[cfg(feature = "parquet")]
            table: None,
            // Not synced even if nothing is appended, or a power cut could undo the truncation.
            synced: false,
            state,
        })
    }

    /// Makes a new part ready for the encoder's records.
    pub(super) fn begin(&mut self, encoder: &Encoder) {
        #[cfg(feature = "parquet")]
        if let Some(table) = encoder.table() {
            (self.table, self.buffer_limit) = (Some(table), ROW_GROUP_BYTES);
            return;
        }
        self.buffer.extend_from_slice(encoder.layout().header.as_bytes());
    }

    /// Gives its columns of nulls the types that the encoder has learnt, unless some are written.
    #[cfg(feature = "parquet")]
    pub(super) fn retype(&mut self, encoder: &Encoder) {
        if self.table.is_some() && self.state.part.length == 0 {
            (self.table, self.state.layout) = (encoder.table(), encoder.layout().clone());
        }
    }

    /// Whether the part can take the record that was encoded last.
    #[inline]
    pub(super) fn admits(&self, encoder: &Encoder) -> bool {
        self.state.layout.admits(encoder.layout())
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    #[inline]
    pub(super) fn length(&self) -> u64 {
        self.state.part.length + self.buffer.len() as u64
    }

    pub(super) fn memory(&self) -> usize {
        #[cfg(feature = "parquet")]
        if let Some(table) = &self.table {
            return self.buffer.capacity() + table.memory();
        }
        self.buffer.capacity()
    }

    #[inline]
    pub(super) fn append(&mut self, line: &[u8], folder: &mut Folder) -> Result<(), WriteError> {
        if self.buffer.len() + line.len() > self.buffer_limit {
            self.write_buffer(folder, false)?;
        }
        self.buffer.extend_from_slice(line);
        self.synced = false;
        Ok(())
    }

    pub(super) fn free_memory(&mut self, folder: &mut Folder) -> Result<(), WriteError> {
        self.write_buffer(folder, false)?;
        self.buffer = Vec::new();
        Ok(())
    }

    /// Makes the part durable and whole. One of Parquet can take no more after that.
    pub(super) fn sync(&mut self, folder: &mut Folder) -> Result<(), WriteError> {
        if !self.synced {
            self.write_buffer(folder, true)?;
            self.synced = true;
        }
        Ok(())
    }

    fn write_buffer(&mut self, folder: &mut Folder, syncs: bool) -> Result<(), WriteError> {
        let error = |action| WriteError::io(action, &self.path);
        #[cfg(feature = "parquet")]
        if let Some(table) = &mut self.table {
            table
                .encode(&mut self.buffer, syncs)
                .map_err(|it| error("encode the file")(it.into()))?;
        }
        let file = match &mut self.file {
            Some(file) => file,
            None => &mut folder.open(&self.state.part)?,
        };
        file.write_all(&self.buffer)
            .and_then(|()| file.flush())
            .map_err(error("write the file"))?;
        self.state.part.length += self.buffer.len() as u64;
        self.buffer.clear();
        if syncs { file.sync().map_err(error("sync the file")) } else { Ok(()) }
    }
}
