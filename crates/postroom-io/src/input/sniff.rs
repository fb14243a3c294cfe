//! Tells from its first bytes that a file is not UTF-8 text.

use crate::ReadErrorKind;

/// How many bytes are looked at.
pub(super) const LEN: usize = 8;

pub(super) fn check(start: &[u8]) -> Result<(), ReadErrorKind> {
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
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => ("UTF-16", CONVERT),
        _ if start.iter().take(LEN).any(|&byte| byte == 0) => ("UTF-16 or binary", CONVERT),
        _ => return Ok(()),
    };
    Err(ReadErrorKind::Unsupported { found, remedy })
}
