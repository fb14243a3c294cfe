//! Which folder a record belongs in, such as `day=2026-01-31/shop=Tea%20Co/`.
//!
//! Invariant: whatever its text, a value makes one level, and no other value makes the same.

use std::fmt::Write;

use jiff::tz::TimeZone;
use percent_encoding::percent_encode_byte;
use postroom::{BoxError, Timestamp};
use serde::Serialize;
use twox_hash::XxHash3_64;

use super::WriteErrorKind;
use super::namesake::{self, text_of};

/// What readers take for a null.
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
/// The longest name that common file systems take, in bytes.
const MAX_FOLDER: usize = 255;
const MAX_NAME: usize = 64;
const HASH_LEN: usize = "~0123456789abcdef".len();

type TextOf<T> = Box<dyn Fn(&T) -> Result<Option<String>, BoxError> + Send>;

pub(super) struct Level<T> {
    pub(super) name: String,
    /// Or why there can be none.
    text_of: Result<TextOf<T>, String>,
}

impl<T> Level<T> {
    pub(super) fn of_value<V: Serialize>(
        name: &str,
        value_of: impl Fn(&T) -> V + Send + 'static,
    ) -> Self {
        Self { name: name.to_owned(), text_of: Ok(Box::new(move |it| Ok(text_of(&value_of(it))?))) }
    }

    pub(super) fn of_date<R: Into<Option<Timestamp>>>(
        name: &str,
        zone: &str,
        time_of: impl Fn(&T) -> R + Send + 'static,
    ) -> Self {
        let Ok(zone) = TimeZone::get(zone) else {
            let reason = format!(
                "there is no time zone `{zone}`; give one such as `UTC` or `Europe/Berlin`, \
                 or install the system's database of zones"
            );
            return Self { name: name.to_owned(), text_of: Err(reason) };
        };
        let date_of =
            move |time: Timestamp| match jiff::Timestamp::from_millisecond(time.as_millis()) {
                Ok(time) => Ok(zone.to_datetime(time).date().to_string()),
                Err(_) => Err(format!("the time {time} is beyond the calendar").into()),
            };
        let text_of = move |record: &T| time_of(record).into().map(&date_of).transpose();
        Self { name: name.to_owned(), text_of: Ok(Box::new(text_of)) }
    }
}

pub(super) struct Partitioner<T> {
    pub(super) levels: Vec<Level<T>>,
    /// The file system would put `a` and `A` in one folder.
    pub(super) ignores_case: bool,
    partition: String,
}

impl<T> Partitioner<T> {
    pub(super) fn new() -> Self {
        Self { levels: Vec::new(), ignores_case: false, partition: String::new() }
    }

    pub(super) fn check(&self) -> Result<(), WriteErrorKind> {
        for (depth, Level { name, text_of }) in self.levels.iter().enumerate() {
            // Readers decode no name, and pass over a folder that begins with `_`.
            let is_plain = name.starts_with(|it: char| it.is_ascii_alphabetic())
                && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
                && name.len() <= MAX_NAME;
            let reason = match text_of {
                Err(reason) => reason,
                _ if !is_plain => "use up to 64 ASCII letters, digits and `_`, with a letter first",
                _ if self.levels[..depth].iter().any(|it| it.name.eq_ignore_ascii_case(name)) => {
                    "two levels have this name; rename one"
                }
                _ => continue,
            };
            return Err(WriteErrorKind::Partition {
                name: name.clone(),
                reason: reason.to_owned(),
            });
        }
        Ok(())
    }

    /// The partition of the record that was placed last.
    pub(super) fn partition(&self) -> &str {
        &self.partition
    }

    #[inline]
    pub(super) fn place(&mut self, record: &T) -> Result<(), WriteErrorKind>
    where
        T: Serialize,
    {
        self.partition.clear();
        for Level { name, text_of } in &self.levels {
            let text =
                text_of.as_ref().expect("a checked level has values")(record).map_err(|cause| {
                    WriteErrorKind::Record {
                        reason: format!("it has no partition `{name}`, since {cause}"),
                    }
                })?;
            namesake::check(record, name, text.as_deref()).map_err(|cause| {
                WriteErrorKind::Partition { name: name.clone(), reason: cause.to_string() }
            })?;
            self.partition.extend([name, "="]);
            match text {
                Some(text) => {
                    let room = MAX_FOLDER - name.len() - "=".len();
                    escape(&text, room, self.ignores_case, &mut self.partition);
                }
                None => self.partition.push_str(NULL),
            }
            self.partition.push('/');
        }
        Ok(())
    }
}

/// Adds `text` to `out`, percent-encoded, in at most `room` bytes.
fn escape(text: &str, room: usize, ignores_case: bool, out: &mut String) {
    let (limit, mut cut) = (out.len() + room, out.len());
    for (at, char) in text.char_indices() {
        let is_plain = match char {
            _ if at == 0 && would_be_misread(text) => false,
            'a'..='z' | '0'..='9' | '-' | '_' => true,
            // Windows drops a last one.
            '.' => at + 1 < text.len(),
            _ => char.is_alphanumeric() && !ignores_case,
        };
        if is_plain {
            out.push(char);
        } else {
            out.extend(char.encode_utf8(&mut [0; 4]).bytes().map(percent_encode_byte));
        }
        if out.len() + HASH_LEN <= limit {
            cut = out.len();
        } else if out.len() > limit {
            out.truncate(cut);
            let _ = write!(out, "~{:016x}", XxHash3_64::oneshot(text.as_bytes()));
            return;
        }
    }
}

/// Whether a reader would take `text` for a null, or for a number or date that is spelled otherwise.
/// It tells those before it decodes, so one escape keeps them text.
fn would_be_misread(text: &str) -> bool {
    let unsigned = text.trim_start_matches('-');
    let is_number = |it: &str| !it.is_empty() && it.bytes().all(|it| it.is_ascii_digit());
    let is_loose_date = unsigned.split('-').count() == 3
        && unsigned.split('-').all(is_number)
        && !unsigned.split('-').map(str::len).eq([4, 2, 2]);
    [NULL, "null", "inf", "infinity", "epoch"].iter().any(|it| it.eq_ignore_ascii_case(unsigned))
        || matches!(text.as_bytes(), [b'0', b'x' | b'X' | b'b' | b'B', ..])
        || text.starts_with("-0") && is_number(unsigned)
        || is_loose_date
}
