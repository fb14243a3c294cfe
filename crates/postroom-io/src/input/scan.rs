//! Finds where a row ends, in bytes that come a piece at a time.

use memchr::{memchr2, memchr3};

/// Where a quote opens a field, inside which a line break does not end the row.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Quoting {
    pub(crate) delimiter: u8,
    /// Spaces around a field are not part of it.
    pub(crate) trim: bool,
}

impl Quoting {
    fn opens_after(self, before: &[u8]) -> bool {
        let is_padding = |byte| self.trim && byte == b' ' && byte != self.delimiter;
        before.iter().rfind(|&&byte| !is_padding(byte)).is_none_or(|&byte| byte == self.delimiter)
    }
}

/// The search for the end of one row. It looks at no byte twice.
#[derive(Debug, Default)]
pub(crate) struct Scan {
    next: usize,
    is_quoted: bool,
    /// The index after the last closing quote. A quote there makes a pair with it.
    closed_at: Option<usize>,
    pub(super) has_quotes: bool,
}

impl Scan {
    #[inline]
    pub(super) fn has_begun(&self) -> bool {
        self.next > 0
    }

    /// The length of the row that starts `bytes`, if its line break is there. Each call must be
    /// given at least the bytes of the one before. Quotes hide no line break before `hidden_from`.
    #[inline]
    pub(crate) fn find_end(
        &mut self,
        bytes: &[u8],
        quoting: Option<Quoting>,
        hidden_from: usize,
    ) -> Option<usize> {
        loop {
            let rest = &bytes[self.next..];
            let found = match quoting {
                Some(_) => memchr3(b'\n', b'\r', b'"', rest),
                None => memchr2(b'\n', b'\r', rest),
            };
            let Some(at) = found.map(|found| self.next + found) else {
                self.next = bytes.len();
                return None;
            };
            if bytes[at] != b'"' {
                if !self.is_quoted || at < hidden_from {
                    return Some(at);
                }
            } else if self.is_quoted {
                (self.is_quoted, self.closed_at) = (false, Some(at + 1));
            } else {
                self.is_quoted = self.closed_at == Some(at)
                    || quoting.is_some_and(|quoting| quoting.opens_after(&bytes[..at]));
                self.has_quotes = true;
            }
            self.next = at + 1;
        }
    }
}

/// How many bytes of line break `bytes` starts with.
#[inline]
pub(crate) fn line_break_len(bytes: &[u8]) -> usize {
    match bytes {
        [b'\r', b'\n', ..] => 2,
        [b'\r' | b'\n', ..] => 1,
        _ => 0,
    }
}

/// What follows each line break in `bytes`.
pub(crate) fn after_line_breaks(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        bytes = &bytes[memchr2(b'\n', b'\r', bytes)?..];
        bytes = &bytes[line_break_len(bytes)..];
        Some(bytes)
    })
}
