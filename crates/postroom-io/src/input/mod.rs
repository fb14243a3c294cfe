//! The bytes and lines of a text file, plain or gzip. Knows nothing of what they mean.
//!
//! Invariant: the buffer keeps the last [`SAMPLE`] bytes that were consumed, or all of them if
//! there are fewer, so a position can be taken at any time without reading.

mod content;
mod position;
mod progress;
mod sniff;

use std::path::{Path, PathBuf};

use content::Content;
use crc32fast::Hasher;
pub use progress::Progress;

use crate::{ReadError, ReadErrorKind};

/// How many bytes from each end of what was read identify a file. Saved positions depend on it.
const SAMPLE: usize = 4096;
const BUFFER: usize = SAMPLE + 64 * 1024;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub(crate) fn is_line_break(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

pub(crate) struct Input {
    path: PathBuf,
    content: Content,
    buffer: Box<[u8]>,
    /// `buffer[start..end]` is not yet consumed.
    start: usize,
    end: usize,
    /// The offset of the buffer in the content.
    base: u64,
    /// Covers all of the content before `buffer[checked]`.
    checksum: Hasher,
    checked: usize,
    /// The first `SAMPLE` bytes, once they have left the buffer.
    head: Vec<u8>,
    line: u64,
    /// The end is final, or the rest of a line that was being written would pass for a new one.
    ended: bool,
}

impl Input {
    /// Opens a file, and moves past its byte-order mark.
    pub(crate) fn open(path: &Path) -> Result<Self, ReadError> {
        let mut input = Self {
            path: path.to_owned(),
            content: Content::open(path).map_err(|kind| ReadError::new(path, kind))?,
            buffer: vec![0; BUFFER].into(),
            start: 0,
            end: 0,
            base: 0,
            checksum: Hasher::new(),
            checked: 0,
            head: Vec::new(),
            line: 1,
            ended: false,
        };
        while input.end < sniff::LEN && !input.ended {
            input.read_more()?;
        }
        let start = &input.buffer[..input.end];
        sniff::check(start).map_err(|kind| input.error(kind))?;
        if start.starts_with(BYTE_ORDER_MARK) {
            input.consume(BYTE_ORDER_MARK.len());
        }
        Ok(input)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn progress(&self) -> &Progress {
        self.content.progress()
    }

    /// How many bytes have been consumed, counted after decompression.
    pub(crate) fn offset(&self) -> u64 {
        self.base + self.start as u64
    }

    /// The line of the next byte, counted from 1.
    pub(crate) fn line(&self) -> u64 {
        self.line
    }

    pub(crate) fn error(&self, kind: ReadErrorKind) -> ReadError {
        ReadError::new(&self.path, kind)
    }

    /// The next bytes, of which there are none only at the end.
    #[inline]
    pub(crate) fn fill(&mut self) -> Result<&[u8], ReadError> {
        if self.start == self.end && !self.ended {
            self.read_more()?;
        }
        Ok(&self.buffer[self.start..self.end])
    }

    #[inline]
    pub(crate) fn peek(&mut self) -> Result<Option<u8>, ReadError> {
        Ok(self.fill()?.first().copied())
    }

    /// Moves past bytes that [`fill`](Self::fill) gave, without counting lines.
    #[inline]
    pub(crate) fn consume(&mut self, count: usize) {
        debug_assert!(
            self.start + count <= self.end,
            "consumed {count} bytes, which were not read"
        );
        self.start += count;
    }

    /// Consumes the next byte if it is `byte`.
    #[inline]
    pub(crate) fn take(&mut self, byte: u8) -> Result<bool, ReadError> {
        let found = self.peek()? == Some(byte);
        self.consume(usize::from(found));
        Ok(found)
    }

    /// Consumes a line break if one is next, and returns it.
    #[inline]
    pub(crate) fn take_line_break(&mut self) -> Result<Option<&'static str>, ReadError> {
        let found = match (self.take(b'\r')?, self.take(b'\n')?) {
            (false, false) => return Ok(None),
            (false, true) => "\n",
            (true, false) => "\r",
            (true, true) => "\r\n",
        };
        self.line += 1;
        Ok(Some(found))
    }

    #[cold]
    fn read_more(&mut self) -> Result<(), ReadError> {
        if self.end == BUFFER {
            self.make_room();
        }
        let read = self.content.read(&mut self.buffer[self.end..]);
        let count = read.map_err(|kind| self.error(kind))?;
        self.end += count;
        self.ended = count == 0;
        Ok(())
    }

    /// Drops all but the sample from a buffer that is full and wholly consumed.
    fn make_room(&mut self) {
        if self.base == 0 {
            self.head = self.buffer[..SAMPLE].to_vec();
        }
        let dropped = BUFFER - SAMPLE;
        self.checksum.update(&self.buffer[self.checked..]);
        self.buffer.copy_within(dropped.., 0);
        self.base += dropped as u64;
        (self.start, self.end, self.checked) = (SAMPLE, SAMPLE, SAMPLE);
    }
}
