//! The bytes, text and rows of a file or pipe. Knows nothing of what they mean.
//!
//! Invariant: the buffer keeps the last [`SAMPLE`] bytes that were consumed, or all of them if
//! there are fewer, so a position can be taken at any time without reading.

mod charset;
mod checked;
mod disk;
mod halt;
mod layers;
mod pipe;
mod position;
mod progress;
mod rows;
mod scan;
mod sniff;
mod stat;

use std::borrow::Cow;
use std::io::{self, Cursor, Read};
use std::mem;
use std::ops::Range;
use std::path::PathBuf;
use std::task::Waker;

use crc32fast::Hasher;

pub(crate) use self::charset::{Charset, guess_text};
use self::checked::Checked;
pub(crate) use self::disk::{Access, Disk};
pub(crate) use self::halt::Halt;
use self::layers::Bytes;
use self::pipe::Pipe;
pub(crate) use self::position::{Mark, Position, begins_with};
pub(crate) use self::progress::Meter;
pub use self::progress::Progress;
pub(crate) use self::rows::{Rows, Torn};
pub(crate) use self::scan::{Quoting, Scan, after_line_breaks};
pub(crate) use self::stat::{Stat, is_ahead};
use crate::dialect::Encoding;
use crate::error::ReadErrorKind;
use crate::limits::{CHUNK, SAMPLE};

/// How many reads there are between two pauses, which bounds the work of a poll.
const READS_AT_A_TIME: u32 = 16;

pub(crate) struct Input {
    bytes: Bytes,
    /// What `bytes` come from, unless that is a pipe.
    disk: Option<Disk>,
    is_gzip: bool,
    is_transcoded: bool,
    /// Until its first bytes have been looked at, the buffer holds those and nothing is unread.
    is_sniffed: bool,
    charset: Charset,
    text: Checked,
    /// Longer than usual only while it holds a long row.
    buffer: Vec<u8>,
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
    /// The line of the next byte, counted from 1.
    line: u64,
    /// The rest of this line belongs to a row that was refused for its length.
    is_mid_row: bool,
    /// A row was given although it had no line break, so nothing else may come next.
    owes_line_break: bool,
    /// Where the last row with a stray quote seemed to end. Up to there each line is a row, since
    /// looking for the end of every open quote again would take quadratic time.
    stray_until: u64,
    /// The end is final, or the rest of a line that was being written would pass for a new one.
    ended: bool,
    reads: u32,
}

impl Input {
    pub(crate) fn of_file(disk: Disk, charset: Charset) -> Self {
        disk.reset_meter();
        Self::new(Box::new(disk.clone()), Some(disk), charset)
    }

    /// Starts a thread that reads the pipe at `path`, or else standard input.
    pub(crate) fn of_pipe(
        path: Option<PathBuf>,
        meter: Meter,
        waker: Waker,
        charset: Charset,
    ) -> io::Result<Self> {
        Ok(Self::new(Box::new(Pipe::spawn(path, meter, waker)?), None, charset))
    }

    pub(crate) fn of_text(text: String) -> Self {
        Self::new(Box::new(Cursor::new(text)), None, Charset::new(Some(Encoding::Utf8), None))
    }

    fn new(bytes: Bytes, disk: Option<Disk>, charset: Charset) -> Self {
        Self {
            bytes,
            disk,
            is_gzip: false,
            is_transcoded: false,
            is_sniffed: false,
            charset,
            text: Checked::default(),
            buffer: Vec::new(),
            start: 0,
            end: 0,
            base: 0,
            checksum: Hasher::new(),
            checked: 0,
            head: Vec::new(),
            line: 1,
            is_mid_row: false,
            owes_line_break: false,
            stray_until: 0,
            ended: false,
            reads: 0,
        }
    }

    pub(crate) fn disk(&self) -> Option<&Disk> {
        self.disk.as_ref()
    }

    pub(crate) fn is_gzip(&self) -> bool {
        self.is_gzip
    }

    /// How many bytes have been consumed, counted after decompression, and UTF-16 as UTF-8.
    #[inline]
    pub(crate) fn offset(&self) -> u64 {
        self.base + self.start as u64
    }

    #[inline]
    pub(crate) fn unread(&self) -> &[u8] {
        if self.is_sniffed { &self.buffer[self.start..self.end] } else { &[] }
    }

    /// Whether nothing follows what has been read.
    #[inline]
    pub(crate) fn has_ended(&self) -> bool {
        self.ended
    }

    /// The text of a part of what is unread.
    #[inline]
    fn decode(&mut self, part: Range<usize>) -> Result<Cow<'_, str>, ReadErrorKind> {
        let (offset, unread) = (self.offset(), &self.buffer[self.start..self.end]);
        if self.text.from(offset).is_none_or(|text| text.len() < part.end) {
            self.text.renew(offset, unread, self.charset.is_utf8());
        }
        match self.text.from(offset).and_then(|text| text.get(part.clone())) {
            Some(text) => Ok(Cow::Borrowed(text)),
            None => self.charset.decode(&unread[part]),
        }
    }

    #[inline]
    fn consume(&mut self, count: usize) {
        debug_assert!(self.start + count <= self.end, "consumed {count} bytes that were not read");
        self.start += count;
    }

    /// Reads more bytes, or finds the end.
    #[cold]
    pub(crate) fn fill(&mut self) -> Result<(), Halt> {
        if self.is_sniffed {
            return self.read();
        }
        loop {
            match sniff::start(&self.buffer[..self.end], self.ended) {
                None => self.read()?,
                Some(start) if start.starts_with(sniff::GZIP_MAGIC) && !self.is_gzip => {
                    self.is_gzip = true;
                    self.add_layer(layers::gunzip);
                }
                Some(start) => {
                    let given = self.charset.encoding.filter(|_| self.charset.is_stated);
                    self.settle(sniff::encoding(start, given)?);
                    return Ok(());
                }
            }
        }
    }

    fn settle(&mut self, stated: Option<Encoding>) {
        self.is_sniffed = true;
        if stated.is_some() {
            self.charset = Charset::new(stated, None);
        }
        if let Some(from) = stated.filter(|it| it.is_utf16()) {
            self.is_transcoded = true;
            self.add_layer(|bytes| layers::transcode(bytes, from.codec()));
        } else if let Some((_, len)) = encoding_rs::Encoding::for_bom(self.unread()) {
            self.consume(len);
        }
    }

    /// Starts again, reading through `layer`.
    fn add_layer(&mut self, layer: impl FnOnce(Bytes) -> Bytes) {
        let read = Cursor::new(self.buffer[..self.end].to_vec());
        let rest = mem::replace(&mut self.bytes, Box::new(io::empty()));
        self.bytes = layer(if self.ended { Box::new(read) } else { Box::new(read.chain(rest)) });
        (self.end, self.ended) = (0, false);
    }

    fn read(&mut self) -> Result<(), Halt> {
        if self.reads == READS_AT_A_TIME {
            self.reads = 0;
            return Err(Halt::Busy);
        }
        if self.buffer.len() - self.end < SAMPLE {
            self.make_room();
        }
        let count = self.bytes.read(&mut self.buffer[self.end..]).map_err(|error| {
            // Only the gzip decoder has errors of its own.
            error.downcast::<Halt>().unwrap_or_else(|error| ReadErrorKind::Gzip(error).into())
        })?;
        self.reads += 1;
        self.end += count;
        self.ended = count == 0;
        if mem::take(&mut self.owes_line_break)
            && !matches!(self.unread(), [] | [b'\r' | b'\n', ..])
        {
            return Err(ReadErrorKind::Replaced.into());
        }
        Ok(())
    }

    /// Drops what was consumed, except for the sample, and leaves room for a chunk.
    fn make_room(&mut self) {
        let dropped = self.start.saturating_sub(SAMPLE);
        if dropped > 0 {
            if self.base == 0 {
                self.head = self.buffer[..SAMPLE].to_vec();
            }
            self.checksum.update(&self.buffer[self.checked..self.start]);
            self.buffer.copy_within(dropped..self.end, 0);
            self.base += dropped as u64;
            (self.start, self.end, self.checked) = (SAMPLE, self.end - dropped, SAMPLE);
        }
        self.buffer.resize(self.end + CHUNK, 0);
        self.buffer.shrink_to(2 * self.buffer.len());
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const ROW: &str = r"(?-u)a{0,400}(\xc3\xa9|\xe9|\xe2\x82\xac|\xc3|||||)a?";

    proptest! {
        #![proptest_config(crate::seeded(50))]

        #[test]
        fn checking_text_ahead_changes_no_row_and_no_encoding(
            rows in prop::collection::vec(prop::string::bytes_regex(ROW).unwrap(), 1..100),
            given in prop::option::of(prop::sample::select(&[Encoding::Utf8, Encoding::Windows1252])),
        ) {
            let bytes = [b"start\n", &rows.join(&b'\n')[..], b"\n"].concat();
            let mut input = Input::new(Box::new(Cursor::new(bytes)), None, Charset::new(given, None));
            input.fill().unwrap();
            input.consume("start".len());
            let mut charset = Charset::new(given, None);
            for row in rows {
                let (found, expected) = (input.decode(1..1 + row.len()), charset.decode(&row));
                prop_assert_eq!(format!("{found:?}"), format!("{expected:?}"));
                prop_assert_eq!(input.charset.encoding, charset.encoding);
                input.consume(1 + row.len());
            }
        }
    }
}
