//! Appends to one part that is in progress.

use std::mem;
use std::path::{Path, PathBuf};

use super::disk::{BUFFER, DiskQueue, FileId};
use super::encoder::Encoder;
#[cfg(feature = "parquet")]
use super::parquet::{ROW_GROUP_BYTES, Table};
use super::rolling::Times;
use super::saved::InProgress;
use super::{PartFile, WriteError, name};

/// Unlike a `BufWriter`, it writes nothing when dropped, which may be after a failure.
pub(super) struct Writer {
    /// Its length is without the buffer.
    pub(super) state: InProgress,
    pub(super) partition: String,
    pub(super) times: Times,
    file: FileId,
    path: PathBuf,
    buffer: Vec<u8>,
    buffer_limit: usize,
    #[cfg(feature = "parquet")]
    table: Option<Box<Table>>,
    synced: bool,
}

impl Writer {
    pub(super) fn open(
        disk: &mut DiskQueue,
        state: InProgress,
        times: Times,
        stays_open: bool,
    ) -> Result<Self, WriteError> {
        Ok(Self {
            partition: name::split(&state.part.name).0.to_owned(),
            times,
            file: disk.open(state.part.clone(), stays_open)?,
            path: disk.dir().join(state.part.unfinished()),
            buffer: if stays_open { disk.buffer() } else { Vec::new() },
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
    pub(super) fn append(&mut self, line: &[u8], disk: &mut DiskQueue) -> Result<(), WriteError> {
        if self.buffer.len() + line.len() > self.buffer_limit {
            self.write_buffer(disk, false)?;
            self.buffer = disk.buffer();
        }
        self.buffer.extend_from_slice(line);
        self.synced = false;
        Ok(())
    }

    pub(super) fn free_memory(&mut self, disk: &mut DiskQueue) -> Result<(), WriteError> {
        self.write_buffer(disk, false)
    }

    /// Has the part made durable and whole. One of Parquet can take no more after that.
    pub(super) fn sync(&mut self, disk: &mut DiskQueue) -> Result<(), WriteError> {
        if !self.synced {
            self.write_buffer(disk, true)?;
            self.synced = true;
        }
        Ok(())
    }

    /// Has the part synced and closed.
    pub(super) fn close(mut self, disk: &mut DiskQueue) -> Result<PartFile, WriteError> {
        self.sync(disk)?;
        disk.close_file(self.file).map(|()| self.state.part)
    }

    fn write_buffer(&mut self, disk: &mut DiskQueue, syncs: bool) -> Result<(), WriteError> {
        #[cfg(feature = "parquet")]
        if let Some(table) = &mut self.table {
            table
                .encode(&mut self.buffer, syncs)
                .map_err(|it| WriteError::io("encode the file", &self.path)(it.into()))?;
        }
        self.state.part.length += self.buffer.len() as u64;
        disk.write(self.file, mem::take(&mut self.buffer), syncs)
    }
}
