//! Turns a row's bytes into text: `chardetng` names the encoding, and `encoding_rs` decodes it.
//!
//! Encodings agree on ASCII, so no number of leading bytes is sure to tell them apart. The first
//! row that is not ASCII settles it, and a later row that disagrees is bad.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::UTF_8;

use crate::dialect::Encoding;
use crate::error::ReadErrorKind;

/// Western words hardly ever have this many accented letters in a row, and other scripts do at once. A
/// row is too little for the detector to tell those from Windows-1252, so it is refused as ambiguous.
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
    pub(super) fn is_utf8(&self) -> bool {
        !matches!(self.encoding, None | Some(Encoding::Windows1252))
    }

    pub(super) fn decode<'a>(&mut self, row: &'a [u8]) -> Result<Cow<'a, str>, ReadErrorKind> {
        match str::from_utf8(row) {
            Ok(text) if self.is_utf8() || text.is_ascii() => Ok(Cow::Borrowed(text)),
            text => self.settle(row, text.is_ok()).map(|()| self.lossy(row)),
        }
    }

    fn settle(&mut self, row: &[u8], is_utf8: bool) -> Result<(), ReadErrorKind> {
        let is_foreign = !is_utf8 && row.split(u8::is_ascii).any(|it| it.len() >= FOREIGN_RUN);
        let doubt = match self.encoding {
            Some(Encoding::Windows1252) if self.is_stated || !is_utf8 && !is_foreign => {
                return Ok(());
            }
            Some(Encoding::Utf8) if self.is_stated => return Err(ReadErrorKind::InvalidUtf8),
            Some(Encoding::Utf16Le | Encoding::Utf16Be) => return Err(ReadErrorKind::InvalidUtf16),
            settled => match Encoding::of(detect(row, is_utf8)).filter(|_| !is_foreign) {
                None => "the text seems to be neither UTF-8 nor Windows-1252; save it as UTF-8",
                found if settled.is_some() && found != settled => {
                    "this row seems to be in another encoding than those before it"
                }
                found => {
                    self.encoding = found;
                    return Ok(());
                }
            },
        };
        Err(ReadErrorKind::Ambiguous { doubt, setting: "encoding" })
    }

    pub(super) fn lossy<'a>(&self, row: &'a [u8]) -> Cow<'a, str> {
        let from = self.encoding.filter(|it| !it.is_utf16()).map_or(UTF_8, Encoding::codec);
        from.decode_without_bom_handling(row).0
    }
}

fn detect(bytes: &[u8], is_utf8: bool) -> &'static encoding_rs::Encoding {
    // It judges by letters, and would take the signs in `12,50 €` for a Chinese one.
    let is_sign = |byte: u8| !is_utf8 && (0x80..0xC0).contains(&byte);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector
        .feed(&Vec::from_iter(bytes.iter().map(|&it| if is_sign(it) { b' ' } else { it })), true);
    // A row is little to go by, so a Western domain is given as a hint.
    detector.guess(Some(b"uk"), if is_utf8 { Utf8Detection::Allow } else { Utf8Detection::Deny })
}

/// The likeliest reading of bytes whose encoding is not settled.
pub(crate) fn guess_text(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes)
        .map_or_else(|_| detect(bytes, false).decode_without_bom_handling(bytes).0, Cow::Borrowed)
}
