//! Saves a place in a file, and returns to it if the file is still the same.

use crc32fast::Hasher;
use serde::{Deserialize, Serialize};

use super::scan::line_break_len;
use super::{Charset, Disk, Halt, Input, Meter};
use crate::dialect::Dialect;
use crate::error::ReadErrorKind;
use crate::limits::SAMPLE;

/// Up to this offset a restore checks every byte, which takes a few milliseconds.
const CHECK_ALL_UP_TO: u64 = 16 << 20;

/// The end of a line, before its line break. It has no path, so the file may move.
///
/// Snapshots hold this by field name: never change a field, and give new ones a default.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Position {
    /// How many bytes were consumed, counted after decompression, and UTF-16 as UTF-8.
    offset: u64,
    line: u64,
    /// The size of the file on disk.
    file_size: u64,
    /// The CRC-32 of the consumed bytes.
    checksum: u32,
    /// The CRC-32 of the first `SAMPLE` of them, followed by the last `SAMPLE`.
    sample_checksum: u32,
    /// It is instead within a line that was refused for its length.
    #[serde(default)]
    mid_row: bool,
    /// Quotes hide no line break before this offset, if that is still ahead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    stray_until: Option<u64>,
}

/// The length and CRC-32 of how a file begins.
pub(crate) type Mark = (u64, u32);

impl Position {
    pub(crate) fn offset(&self) -> u64 {
        self.offset
    }

    pub(crate) fn mark(&self) -> Mark {
        (self.offset, self.checksum)
    }

    pub(crate) fn file_size(&self) -> u64 {
        self.file_size
    }

    /// Fails if a file of this size is too small to be the one that it is in.
    pub(crate) fn check_size(&self, found: u64) -> Result<(), ReadErrorKind> {
        let saved = self.file_size;
        if found < saved { Err(ReadErrorKind::Shortened { saved, found }) } else { Ok(()) }
    }
}

/// Whether the content of `disk` has this `mark`. It reads up to there without a pause.
pub(crate) fn begins_with(disk: &Disk, mark: Mark, dialect: Dialect) -> bool {
    let mut disk = disk.at(0);
    disk.meter = Meter::default();
    let mut input = Input::of_file(disk, Charset::new(dialect.encoding, None));
    loop {
        match input.pass(mark) {
            Err(Halt::Busy) => {}
            result => return result.is_ok(),
        }
    }
}

impl Input {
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
            file_size: self.file_size(),
            checksum: checksum.finalize(),
            sample_checksum: sample.finalize(),
            mid_row: self.is_mid_row,
            stray_until: Some(self.stray_until).filter(|end| *end > self.offset()),
        }
    }

    pub(crate) fn file_size(&self) -> u64 {
        self.disk.as_ref().map_or(0, |disk| disk.meter.size())
    }

    /// Moves on to `mark`, and fails unless it is the file's. After [`Halt::Busy`], call it again.
    pub(crate) fn pass(&mut self, mark: Mark) -> Result<(), Halt> {
        self.skip_to(mark.0)?;
        if self.position().mark() == mark { Ok(()) } else { Err(ReadErrorKind::Replaced.into()) }
    }

    /// Moves on to `saved`, from the first rows of a file. After [`Halt::Busy`], call it again.
    pub(crate) fn resume(&mut self, saved: &Position) -> Result<(), Halt> {
        self.skip_to(saved.offset.min(SAMPLE as u64))?;
        let jumps = saved.offset > CHECK_ALL_UP_TO && !self.is_gzip && !self.is_transcoded;
        if jumps {
            self.jump_to(saved.offset - SAMPLE as u64);
        }
        self.skip_to(saved.offset)?;
        if jumps {
            // Taken on trust, so that later positions still cover the whole file.
            (self.checksum, self.checked) = (Hasher::new_with_initial(saved.checksum), self.start);
        }
        (self.line, self.is_mid_row) = (saved.line, saved.mid_row);
        self.stray_until = saved.stray_until.unwrap_or(0);

        let now = self.position();
        let same = (now.mark(), now.sample_checksum) == (saved.mark(), saved.sample_checksum);
        // If the last line had no break, appending may have changed a record that was emitted.
        if same && (saved.mid_row || !self.has_unread()? || line_break_len(self.unread()) > 0) {
            self.owes_line_break = !saved.mid_row && self.unread().is_empty();
            Ok(())
        } else {
            Err(ReadErrorKind::Replaced.into())
        }
    }

    /// Empties the buffer and seeks, unless it is past `offset` or has not seen a whole sample.
    fn jump_to(&mut self, offset: u64) {
        let can_seek = self.offset() < offset && self.start >= SAMPLE;
        let Some(disk) = self.disk.as_ref().filter(|_| can_seek) else { return };
        self.bytes = Box::new(disk.at(offset));
        if self.base == 0 {
            self.head = self.buffer[..SAMPLE].to_vec();
        }
        (self.base, self.start, self.end, self.checked, self.ended) = (offset, 0, 0, 0, false);
    }

    /// Consumes up to `offset`, or to the end if that comes first.
    fn skip_to(&mut self, offset: u64) -> Result<(), Halt> {
        while self.has_unread()? && self.offset() < offset {
            self.consume((self.unread().len() as u64).min(offset - self.offset()) as usize);
        }
        Ok(())
    }

    /// Reads until there is a byte to consume, the file has no more for now, or a pause is due.
    pub(crate) fn has_unread(&mut self) -> Result<bool, Halt> {
        while self.unread().is_empty() && !self.ended {
            match self.fill() {
                Ok(()) => {}
                Err(Halt::Waiting) => break,
                Err(halt) => return Err(halt),
            }
        }
        Ok(!self.unread().is_empty())
    }
}
