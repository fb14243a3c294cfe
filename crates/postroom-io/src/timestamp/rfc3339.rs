//! Reads the spelling that most programs write, several times as fast as jiff does.
//!
//! It refuses nothing: whatever it does not know is left to the general parser, and to its errors.

use jiff::civil::Date;
use postroom::Timestamp;
use wide::u8x16;

use super::calendar;
use super::number::{billionths, split_digits};

/// Reads `2013-01-31T10:00:00`, with a `T` or a space, any fraction, and `Z` or `+01:00`. It may
/// have no offset if local time `is_utc`.
pub(super) fn read(text: &str, is_utc: bool) -> Option<Timestamp> {
    let (start, rest) = text.as_bytes().split_first_chunk()?;
    // Below its least, a byte wraps around to above its most.
    let [least, most] = [*b"0000-00-00 00:00", *b"9999-19-39T29:59"].map(u8x16::from_array);
    let digits = u8x16::from_array(*start) - least;
    let [b':', tens @ b'0'..=b'5', ones @ b'0'..=b'9', ref rest @ ..] = *rest else { return None };
    if digits.saturating_sub(most - least) != u8x16::ZERO || !matches!(start[10], b'T' | b' ') {
        return None;
    }
    let at = |index: usize| two_digits(start[index], start[index + 1]);
    let (year, month, day, hour) = (at(0) * 100 + at(2), at(5), at(8), at(11));
    let is_date = matches!((month, day), (1..=12, 1..=28))
        || Date::new(year as i16, month as i8, day as i8).is_ok();
    if !is_date || hour > 23 {
        return None;
    }
    let more = if rest == b"Z" {
        0
    } else {
        fraction_less_offset(&text[text.len() - rest.len()..], is_utc)?
    };
    let millis = ((hour * 60 + at(14)) * 60 + two_digits(tens, ones)) * 1000 + more;
    Some(calendar::after_midnight(year, month, day, millis))
}

/// The milliseconds that what follows the seconds adds.
#[inline(never)]
fn fraction_less_offset(text: &str, is_utc: bool) -> Option<i32> {
    let (millis, zone) = match text.strip_prefix('.').map(split_digits) {
        None => (0, text),
        Some((digits, zone)) if (1..=9).contains(&digits.len()) => {
            (billionths(digits) / 1_000_000, zone)
        }
        Some(_) => return None,
    };
    match *zone.as_bytes() {
        [b'Z'] => Some(millis),
        [] if is_utc => Some(millis),
        [
            sign @ (b'+' | b'-'),
            a @ b'0'..=b'1',
            b @ b'0'..=b'9',
            b':',
            c @ b'0'..=b'5',
            d @ b'0'..=b'9',
        ] => {
            let offset = (two_digits(a, b) * 60 + two_digits(c, d)) * 60_000;
            Some(if sign == b'-' { millis + offset } else { millis - offset })
        }
        _ => None,
    }
}

#[inline]
fn two_digits(tens: u8, ones: u8) -> i32 {
    i32::from(tens) * 10 + i32::from(ones) - i32::from(b'0') * 11
}

#[cfg(test)]
mod tests {
    use jiff::civil::DateTime;
    use jiff::tz::Offset;
    use proptest::prelude::*;

    use super::super::Format;
    use super::*;

    /// Each part may be a little out of its range.
    const NEARLY: &str = concat!(
        "[0-9]{2}(00|[0-9]{2})-(02|[01][0-9])-(29|[0-3][0-9])[T t_]",
        "[0-2][0-9]:[0-6][0-9]:[0-6][0-9]([.,][0-9]{0,10})?(Z|z| |[+-][0-2][0-9]:?[0-6][0-9])?",
    );

    proptest! {
        #![proptest_config(crate::seeded(5000))]

        #[test]
        fn what_it_reads_the_general_parser_reads_alike(
            mut text in NEARLY,
            (at, typo) in (0..80_usize, "[ -;A-Zé]?"),
        ) {
            if at < text.len() {
                text.replace_range(at..=at, &typo);
            }
            for format in [Format::new(), Format::new().zone("Asia/Tokyo"), Format::new().compact()] {
                if let Some(time) = format.parse_common(&text) {
                    prop_assert_eq!(format.parse_any(&text).ok(), Some(time), "{}", text);
                }
            }
        }

        #[test]
        fn it_reads_the_times_that_jiff_writes(millis in -62_167_219_200_000..253_402_300_800_000_i64) {
            let time = Timestamp::from_millis(millis);
            let local = calendar::local(time, Offset::UTC).unwrap();
            prop_assert_eq!(read(&format!("{local}Z"), false), Some(time));
        }
    }

    #[test]
    fn every_month_starts_when_jiff_says() {
        for (year, month) in (-9999..=9999).flat_map(|year| (1..=12).map(move |it| (year, it))) {
            let local = DateTime::new(year, month, 1, 0, 0, 0, 0).unwrap();
            let time = calendar::instant(local, Offset::UTC);
            assert_eq!(calendar::local(time, Offset::UTC), Some(local));
        }
    }
}
