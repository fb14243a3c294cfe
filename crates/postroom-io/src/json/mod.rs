//! The JSON Lines source.

mod buffered;
mod decimals;
mod line;

use serde::de::{DeserializeOwned, IgnoredAny};

pub(crate) use self::line::decode;
use crate::dialect::Dialect;
use crate::error::{Fault, ReadErrorKind};
use crate::file::{FileSource, Format, Settings};
use crate::input::{Halt, Rows};

/// Streams files that have a JSON value on each line, as records of type `T`.
///
/// ```
/// use postroom::{EventTime, Stream};
/// use postroom_io::JsonLinesSource;
///
/// #[derive(serde::Deserialize)]
/// struct Order {
///     item: String,
///     cents: u64,
/// }
///
/// # let dir = tempfile::tempdir()?;
/// # let path = dir.path().join("orders.jsonl");
/// std::fs::write(&path, r#"{"item": "tea", "cents": 350}"#)?;
///
/// let report = Stream::from_source(JsonLinesSource::<Order>::open(&path)?, EventTime::given())
///     .for_each("print", |order| Ok(println!("{}: {}", order.item, order.cents)))
///     .build()?
///     .run()?;
/// assert_eq!(report.records(), 1);
/// # Ok::<(), postroom::BoxError>(())
/// ```
///
/// See [`FileSource`] for what it shares with CSV.
pub type JsonLinesSource<T, const BAD_ROWS: bool = false> = FileSource<T, JsonLines, BAD_ROWS>;

/// The format of a [`JsonLinesSource`].
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct JsonLines;

impl<T, const BAD_ROWS: bool> JsonLinesSource<T, BAD_ROWS> {
    /// Refuses a line whose arrays and objects nest deeper than this. The default is 64, and more
    /// than 127 counts as 127.
    #[must_use]
    pub fn max_nesting(self, depth: usize) -> Self {
        self.with(|it| it.max_nesting = depth)
    }
}

impl Format for JsonLines {
    fn has_begun(&self) -> bool {
        true
    }

    #[inline(always)]
    fn try_next<T: DeserializeOwned>(
        &mut self,
        rows: &mut Rows,
        _: &mut Dialect,
        settings: &Settings,
    ) -> Option<T> {
        let text = rows.peek()?;
        let len = memchr::memchr2(b'\n', b'\r', text.as_bytes())?;
        if len > settings.max_row_bytes || text[..len].trim_ascii().is_empty() {
            return None;
        }
        let record = line::decode_text(&text[..len], settings.max_nesting).ok()?;
        rows.pass_line(len);
        Some(record)
    }

    fn next<T: DeserializeOwned>(
        &mut self,
        rows: &mut Rows,
        _: &mut Dialect,
        settings: &Settings,
    ) -> Result<Option<T>, Halt> {
        rows.find(None)?;
        let record = match rows.text() {
            Ok(text) if text.trim_ascii().is_empty() => Ok(None),
            Ok(text) => line::decode_text(&text, settings.max_nesting).map(Some),
            Err(kind) => Err(Fault::new(kind)),
        };
        record.inspect(|_| rows.advance()).map_err(|fault| rows.refuse(fault))
    }

    fn is_whole(row: &[u8]) -> bool {
        // Only a number can be valid and yet go on.
        !row.last().is_some_and(u8::is_ascii_digit)
            && serde_json::from_slice::<IgnoredAny>(row).is_ok()
    }

    fn blame_file(first: &str, after: &[u8]) -> Option<ReadErrorKind> {
        if serde_json::from_str::<IgnoredAny>(first).is_ok() && !after.trim_ascii().is_empty() {
            return None;
        }
        let mut marks = first.bytes().filter(|byte| !byte.is_ascii_whitespace());
        let (found, remedy) = match (marks.next()?, marks.next()) {
            (b'[', None | Some(b'{' | b'[' | b']')) => {
                ("one JSON array", "put each of its values on a line of its own")
            }
            (b'{', None) => ("JSON with values of several lines", "put each value on one line"),
            _ => return None,
        };
        Some(ReadErrorKind::Unsupported { found, remedy })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::file::check_tries;

    proptest! {
        #![proptest_config(crate::seeded(20))]

        #[test]
        fn a_try_changes_no_record_fault_or_position(
            lines in prop::collection::vec(r#"(\["é{0,50}"\]|\[\]|\[|7| |)(\n|\r\n|\r)"#, 100..1000),
            max_row_bytes in 40..200_usize,
        ) {
            let settings = Settings { max_row_bytes, ..<_>::default() };
            prop_assert!(check_tries::<JsonLines, Vec<String>>(&lines.concat(), &settings) > 0);
        }
    }
}
