//! Turns a row's bytes into text.
//!
//! UTF-8 and Windows-1252 agree on ASCII, so no number of leading bytes is sure to tell them apart.
//! The first row that is not ASCII settles it, and a later row that disagrees is bad.

use std::borrow::Cow;

use encoding_rs::WINDOWS_1252;

use crate::{Encoding, ReadErrorKind};

/// Western words hardly ever have this many accented letters in a row. Other scripts do at once.
const FOREIGN_RUN: usize = 4;

pub(crate) struct Charset {
    pub(super) encoding: Option<Encoding>,
    /// It was set, or marked in the file, and not inferred from a row.
    pub(super) is_stated: bool,
}

impl Charset {
    pub(crate) fn new(given: Option<Encoding>, inferred: Option<Encoding>) -> Self {
        Self { encoding: given.or(inferred), is_stated: given.is_some() }
    }

    /// UTF-16 has become UTF-8 by the time that it gets here.
    #[inline]
    pub(super) fn decode<'a>(&mut self, row: &'a [u8]) -> Result<Cow<'a, str>, ReadErrorKind> {
        let may_be_1252 = matches!(self.encoding, None | Some(Encoding::Windows1252));
        match str::from_utf8(row) {
            Ok(text) if !may_be_1252 || text.is_ascii() => Ok(Cow::Borrowed(text)),
            text => self.decode_other(row, text.is_ok()),
        }
    }

    fn decode_other<'a>(
        &mut self,
        row: &'a [u8],
        is_utf8: bool,
    ) -> Result<Cow<'a, str>, ReadErrorKind> {
        let doubt = |doubt| Err(ReadErrorKind::Ambiguous { doubt, setting: "encoding" });
        match (self.encoding, self.is_stated) {
            (Some(Encoding::Windows1252), true) => {}
            (Some(Encoding::Utf8), true) => return Err(ReadErrorKind::InvalidUtf8),
            (Some(Encoding::Utf16Le | Encoding::Utf16Be), _) => {
                return Err(ReadErrorKind::InvalidUtf16);
            }
            (Some(Encoding::Utf8), false) => {
                return doubt("earlier rows are UTF-8, but this one is not");
            }
            (Some(Encoding::Windows1252), false) if is_utf8 => {
                return doubt("earlier rows are Windows-1252, but this one seems to be UTF-8");
            }
            (None, _) if is_utf8 => self.encoding = Some(Encoding::Utf8),
            _ if row.split(u8::is_ascii).any(|run| run.len() >= FOREIGN_RUN) => {
                return doubt(
                    "the text is not UTF-8, and unlike Windows-1252; save it as UTF-8 if it is neither",
                );
            }
            _ => self.encoding = Some(Encoding::Windows1252),
        }
        Ok(self.lossy(row))
    }

    pub(super) fn lossy<'a>(&self, row: &'a [u8]) -> Cow<'a, str> {
        match self.encoding {
            Some(Encoding::Windows1252) => WINDOWS_1252.decode_without_bom_handling(row).0,
            _ => String::from_utf8_lossy(row),
        }
    }
}

/// The likelier reading of bytes whose encoding is not settled.
pub(crate) fn guess_text(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes)
        .map_or_else(|_| WINDOWS_1252.decode_without_bom_handling(bytes).0, Cow::Borrowed)
}
