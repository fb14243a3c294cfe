//! Keeps numbers exact on their way into a flattened struct or a tagged enum.
//!
//! Serde holds them as `f64` until their field is known, which rounds a decimal, and rounds an
//! `f32` twice. So the field behind such a number is asked what it takes, and the line is read again
//! with the number spelled to suit it.

use std::cell::Cell;
use std::iter;
use std::ops::Range;

use crate::error::ReadErrorKind;
use crate::guess::{self, is_buffer};

/// Each number that is asked about costs a reading of the whole line.
const MAX_NUMBERS: usize = 256;

thread_local! {
    /// Serde has no way to hand state through its buffer's visitor.
    static HAS_FLOATS: Cell<bool> = const { Cell::new(false) };
}

/// Notes that a float is given to a `T`.
#[inline]
pub(super) fn note_float<T>() {
    if is_buffer::<T>() {
        HAS_FLOATS.set(true);
    }
}

/// Runs `parse`, and says whether it put a float into serde's buffer.
#[inline]
pub(super) fn watch<T>(parse: impl FnOnce() -> T) -> (T, bool) {
    HAS_FLOATS.set(false);
    (parse(), HAS_FLOATS.get())
}

/// A good `line` with its numbers respelled, if any needs it. `refusal` gives a line's error.
pub(super) fn respell(
    line: &str,
    refusal: impl Fn(&str) -> Option<String>,
) -> Result<Option<String>, ReadErrorKind> {
    let (mut exact, mut done) = (String::new(), 0);
    for span in numbers(line).filter(|span| is_at_risk(&line[span.clone()])).take(MAX_NUMBERS) {
        let number = &line[span.clone()];
        // A field that refuses a truth says what it expects.
        let refusal = refusal(&[&line[..span.start], "true", &line[span.end..]].concat());
        let Some((_, expected)) = refusal.as_ref().and_then(|it| it.split_once(", expected "))
        else {
            continue;
        };
        let spelling = if expected.split(' ').next() == Some("f32") {
            let Some(float) = number.parse().ok().filter(|it: &f32| it.is_finite()) else {
                let reason = format!("{number} is too large for an `f32`; make the field an `f64`");
                return Err(ReadErrorKind::Invalid { reason });
            };
            format!("{:e}", f64::from(float))
        } else if expected.contains("Decimal") {
            format!("\"{number}\"")
        } else {
            continue;
        };
        exact.extend([&line[done..span.start], &spelling]);
        done = span.end;
    }
    Ok((done > 0).then(|| exact + &line[done..]))
}

/// Whether a decimal or an `f32` would get another value from `number` by way of an `f64`.
fn is_at_risk(number: &str) -> bool {
    if number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok() {
        return false;
    }
    guess::float(number).is_none_or(|float| {
        let narrow = float as f32;
        narrow.is_infinite() || number.parse() != Ok(narrow)
    })
}

/// Where the numbers are in a line of good JSON.
fn numbers(line: &str) -> impl Iterator<Item = Range<usize>> {
    let (mut bytes, mut in_string) = (line.bytes().enumerate().peekable(), false);
    iter::from_fn(move || {
        loop {
            let (start, byte) = bytes.next()?;
            match (in_string, byte) {
                (_, b'"') => in_string = !in_string,
                (true, b'\\') => drop(bytes.next()),
                (false, b'-' | b'0'..=b'9') => {
                    let goes_on =
                        |it: &(usize, u8)| it.1.is_ascii_digit() || b".eE+-".contains(&it.1);
                    let rest = iter::from_fn(|| bytes.next_if(goes_on)).count();
                    return Some(start..start + 1 + rest);
                }
                _ => {}
            }
        }
    })
}
