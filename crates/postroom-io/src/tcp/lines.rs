//! Cuts one connection's bytes into lines, in bounded memory.

use std::io::{self, Read};

/// The most that is read at once, and so the share of one connection while others wait.
const PIECE: usize = 16 << 10;

pub(super) enum Line<'a> {
    Whole(&'a [u8]),
    /// The start of a line past the limit. The rest of it is skipped.
    TooLong(&'a [u8]),
}

#[derive(Default)]
pub(super) struct Lines {
    buffer: Vec<u8>,
    /// Where the next line starts, and how far it is known to have no end.
    start: usize,
    searched: usize,
    skipping: bool,
    /// The number of the line given last.
    pub(super) number: u64,
}

impl Lines {
    /// The next line that is not blank. With `at_end`, it needs no line break.
    pub(super) fn next(&mut self, limit: usize, at_end: bool) -> Option<(u64, Line<'_>)> {
        loop {
            let found = memchr::memchr(b'\n', &self.buffer[self.searched..]);
            let (start, end) =
                (self.start, found.map_or(self.buffer.len(), |it| self.searched + it));
            let after = end + usize::from(found.is_some());
            self.searched = after;
            if self.skipping {
                (self.start, self.skipping) = (after, found.is_none());
                found?;
                continue;
            }
            let end = end - usize::from(self.buffer[start..end].ends_with(b"\r"));
            let is_too_long = end - start > limit;
            if found.is_none() && !is_too_long && (!at_end || start == end) {
                return None;
            }
            (self.start, self.skipping, self.number) = (after, found.is_none(), self.number + 1);
            let has_mark =
                self.number == 1 && self.buffer[start..end].starts_with("\u{feff}".as_bytes());
            let line = start + 3 * usize::from(has_mark)..end;
            if is_too_long {
                return Some((self.number, Line::TooLong(&self.buffer[line])));
            }
            if !self.buffer[line.clone()].trim_ascii().is_empty() {
                return Some((self.number, Line::Whole(&self.buffer[line])));
            }
        }
    }

    /// The number of the line that has no end yet, and what has come of it.
    pub(super) fn unfinished(&self) -> (u64, &[u8]) {
        (self.number + 1, &self.buffer[self.start..])
    }

    /// Reads one piece more, once [`next`](Self::next) has given all that it can. Returns its size.
    pub(super) fn fill(&mut self, from: &mut impl Read) -> io::Result<usize> {
        self.buffer.drain(..self.start);
        (self.searched, self.start) = (self.searched - self.start, 0);
        // A connection that once sent a long line must not keep its memory.
        if self.buffer.len() < PIECE {
            self.buffer.shrink_to(2 * PIECE);
        }
        let kept = self.buffer.len();
        self.buffer.resize(kept + PIECE, 0);
        let read = from.read(&mut self.buffer[kept..]);
        self.buffer.truncate(kept + read.as_ref().map_or(0, |count| *count));
        read
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_the_same_wherever_the_pieces_end() {
        let input = "\u{feff}a\r\n\n \n12345\r\n123456789\nb\nlast".as_bytes();
        for size in 1..=input.len() {
            let (mut lines, mut found) = (Lines::default(), Vec::new());
            for mut piece in input.chunks(size).chain([&[][..]]) {
                let at_end = lines.fill(&mut piece).unwrap() == 0;
                while let Some((number, line)) = lines.next(5, at_end) {
                    found.push(match line {
                        Line::Whole(text) => format!("{number} {}", text.escape_ascii()),
                        Line::TooLong(_) => format!("{number} too long"),
                    });
                }
                assert!(lines.unfinished().1.len() <= 6);
            }
            assert_eq!(found, ["1 a", "4 12345", "5 too long", "6 b", "7 last"], "{size}");
        }
    }
}
