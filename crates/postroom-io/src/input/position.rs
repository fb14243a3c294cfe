//! Saves a place in a file, and returns to it if the file is still the same.

use crc32fast::Hasher;
use serde::{Deserialize, Serialize};

use super::{Input, SAMPLE, is_line_break};
use crate::{ReadError, ReadErrorKind};

/// Up to this offset a restore checks every byte, which takes a few milliseconds.
const CHECK_ALL_UP_TO: u64 = 16 << 20;

/// The end of a line, before its line break. It has no path, so the file may move.
///
/// Snapshots hold this by field name: never change a field, and give new ones a default.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Position {
    /// How many bytes were consumed, counted after decompression.
    offset: u64,
    line: u64,
    /// The size of the file on disk.
    file_size: u64,
    /// The CRC-32 of the consumed bytes.
    checksum: u32,
    /// The CRC-32 of the first `SAMPLE` of them, followed by the last `SAMPLE`.
    sample_checksum: u32,
}

impl Input {
    /// The current position, which must be at the end of a line.
    pub(crate) fn position(&self) -> Position {
        let consumed = &self.buffer[..self.start];
        let mut checksum = self.checksum.clone();
        checksum.update(&consumed[self.checked..]);

        let len = consumed.len().min(SAMPLE);
        let mut sample = Hasher::new();
        sample.update(if self.base == 0 { &consumed[..len] } else { &self.head });
        sample.update(&consumed[consumed.len() - len..]);

        Position {
            offset: self.offset(),
            line: self.line,
            file_size: self.progress().size(),
            checksum: checksum.finalize(),
            sample_checksum: sample.finalize(),
        }
    }

    /// Moves to `saved`, from anywhere.
    pub(crate) fn resume(&mut self, saved: &Position) -> Result<(), ReadError> {
        let found = self.progress().size();
        if found < saved.file_size {
            return Err(self.error(ReadErrorKind::Shortened { saved: saved.file_size, found }));
        }

        self.restart_towards(0)?;
        let mut jumped = false;
        if saved.offset > CHECK_ALL_UP_TO {
            self.skip_to(SAMPLE as u64)?;
            self.head = self.buffer[..self.start].to_vec();
            jumped = self.restart_towards(saved.offset - SAMPLE as u64)?;
        }
        self.skip_to(saved.offset)?;
        if jumped {
            // Taken on trust, so that later positions still cover the whole file.
            (self.checksum, self.checked) = (Hasher::new_with_initial(saved.checksum), self.start);
        }
        self.line = saved.line;

        let now = self.position();
        let same = (now.offset, now.checksum, now.sample_checksum)
            == (saved.offset, saved.checksum, saved.sample_checksum);
        // If the last line had no break, appending may have changed a record that was emitted.
        if same && self.peek()?.is_none_or(is_line_break) {
            Ok(())
        } else {
            Err(self.error(ReadErrorKind::Replaced))
        }
    }

    /// Empties the buffer and seeks. Returns whether any content was jumped over.
    fn restart_towards(&mut self, offset: u64) -> Result<bool, ReadError> {
        self.base = self.content.seek_towards(offset).map_err(|kind| self.error(kind))?;
        (self.start, self.end, self.checked, self.ended) = (0, 0, 0, false);
        self.checksum = Hasher::new();
        Ok(self.base > 0)
    }

    /// Consumes up to `offset`, or to the end if that comes first.
    fn skip_to(&mut self, offset: u64) -> Result<(), ReadError> {
        while self.offset() < offset && self.peek()?.is_some() {
            let available = (self.end - self.start) as u64;
            self.consume(available.min(offset - self.offset()) as usize);
        }
        Ok(())
    }
}
