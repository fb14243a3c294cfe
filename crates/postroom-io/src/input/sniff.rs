//! Tells from a file's first bytes how it is packed and encoded.

use crate::dialect::Encoding;
use crate::error::ReadErrorKind;

pub(super) const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const LEN: usize = 8;

/// The bytes that are looked at, once they have all come. They stop at a line's end, since the next
/// line of a live input may be long in coming.
pub(super) fn start(bytes: &[u8], ended: bool) -> Option<&[u8]> {
    let bytes = &bytes[..bytes.len().min(LEN)];
    match bytes.iter().skip(1).position(|&byte| byte == b'\n') {
        Some(before) => Some(&bytes[..before + 2]),
        None => (ended || bytes.len() == LEN).then_some(bytes),
    }
}

/// The encoding, if `start` shows it or it is `given`. A byte-order mark counts for more.
pub(super) fn encoding(
    start: &[u8],
    given: Option<Encoding>,
) -> Result<Option<Encoding>, ReadErrorKind> {
    const UNPACK: &str = "unpack it, or compress it with gzip instead";
    const EXPORT: &str = "export or unpack its data as text";
    const CONVERT: &str = "save it as UTF-8 text";

    let (found, remedy) = match start {
        [0x1f, 0x8b, ..] => ("compressed twice", "unpack it once"),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => ("compressed with zstd", UNPACK),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => ("compressed with xz", UNPACK),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => ("compressed with bzip2", UNPACK),
        [b'P', b'K', 3, 4, ..] => ("a zip archive or a workbook", EXPORT),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => ("a workbook", EXPORT),
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => ("UTF-32", CONVERT),
        _ if let Some((marked, _)) = encoding_rs::Encoding::for_bom(start) => {
            return Ok(Encoding::of(marked));
        }
        // The zeros that truncation leaves before a log's first row.
        [0, 0, ..] if start.iter().skip_while(|&&it| it == 0).all(|&it| it != 0) => {
            return Ok(given);
        }
        _ if given.is_some() || !start.contains(&0) => return Ok(given),
        // No library knows UTF-16 that has no mark.
        [1..=0x7f, 0, 1..=0xff, ..] => return Ok(Some(Encoding::Utf16Le)),
        [0, 1..=0x7f, ..] => return Ok(Some(Encoding::Utf16Be)),
        _ => ("binary, or UTF-16 with no byte-order mark", "save it as UTF-8, or set `encoding`"),
    };
    Err(ReadErrorKind::Unsupported { found, remedy })
}
