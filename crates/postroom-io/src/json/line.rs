//! Turns one line of JSON into a record.

use serde::de::DeserializeOwned;

use super::buffered;
use super::decimals::Exact;
use crate::error::{Fault, ReadErrorKind};

/// `serde_json` goes no deeper, to spare the stack.
const DEEPEST: usize = 127;

/// Decodes `line`, whose arrays and objects may nest `max_nesting` deep, or 127 if that is less.
#[inline]
pub(crate) fn decode<T: DeserializeOwned>(line: &[u8], max_nesting: usize) -> Result<T, Fault> {
    let line = str::from_utf8(line).map_err(|_| Fault::new(ReadErrorKind::InvalidUtf8))?;
    decode_text(line, max_nesting)
}

/// As [`decode`], for a line that is known to be text.
#[inline]
pub(super) fn decode_text<T: DeserializeOwned>(line: &str, max_nesting: usize) -> Result<T, Fault> {
    let limit = max_nesting.min(DEEPEST);
    if nests_deeper(line.as_bytes(), limit) {
        return Err(Fault::new(ReadErrorKind::TooDeep { limit }));
    }
    let (record, has_buffered_floats) = buffered::watch(|| parse(line));
    let record = record.map_err(|error| explain::<T>(line, &error))?;
    if !has_buffered_floats {
        return Ok(record);
    }
    let refusal = |line: &str| parse::<T>(line).err().map(|error| error.to_string());
    match buffered::respell(line, refusal).map_err(Fault::new)? {
        Some(line) => parse(&line).map_err(|error| explain::<T>(&line, &error)),
        None => Ok(record),
    }
}

#[inline]
fn parse<T: DeserializeOwned>(line: &str) -> serde_json::Result<T> {
    let mut parser = serde_json::Deserializer::from_str(line);
    T::deserialize(Exact(&mut parser)).and_then(|it| parser.end().map(|()| it))
}

/// The parser's own limit is fixed, and does not cover the values that a record ignores.
fn nests_deeper(line: &[u8], limit: usize) -> bool {
    if memchr::memchr2_iter(b'[', b'{', line).nth(limit).is_none() {
        return false;
    }
    let (mut depth, mut in_string, mut bytes) = (0_usize, false, line.iter());
    while let Some(byte) = bytes.next() {
        match (in_string, byte) {
            (_, b'"') => in_string = !in_string,
            (true, b'\\') => drop(bytes.next()),
            (false, b'[' | b'{') if depth == limit => return true,
            (false, b'[' | b'{') => depth += 1,
            (false, b']' | b'}') => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    false
}

/// Finds the key at fault by parsing again, so that good lines do not pay for tracking it.
#[cold]
fn explain<T: DeserializeOwned>(line: &str, error: &serde_json::Error) -> Fault {
    let message = error.to_string();
    let place = format!(" at line {} column {}", error.line(), error.column());
    let reason = message.strip_suffix(&place).unwrap_or(&message).to_owned();
    if !error.is_data() {
        return Fault::new(ReadErrorKind::NotJson { reason, byte: error.column() });
    }
    let mut parser = serde_json::Deserializer::from_str(line);
    let again = serde_path_to_error::deserialize::<_, T>(Exact(&mut parser));
    let path = again.err().filter(|it| it.path().iter().len() > 0).map(|it| it.path().to_string());
    Fault::new(ReadErrorKind::Invalid { reason }).in_column(path.as_deref(), None)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use serde::de::IgnoredAny;

    use super::*;

    fn message<T: DeserializeOwned>(line: &str, max_nesting: usize) -> Option<String> {
        let fault = decode::<T>(line.as_bytes(), max_nesting).err()?;
        Some(fault.at_line(1).into_error("in").to_string())
    }

    #[test]
    fn nesting_may_reach_the_limit_and_brackets_in_strings_do_not_count() {
        let line = r#"[[], {"a\"[[": ["{{\\"]}, []]"#;
        assert_eq!(message::<IgnoredAny>(line, 3), None);
        assert!(message::<IgnoredAny>(line, 2).unwrap().contains("more than 2 deep"));
    }

    #[test]
    fn no_setting_lets_a_line_exhaust_the_stack() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert_eq!(message::<serde_json::Value>(&nested(DEEPEST), usize::MAX), None);
        let refusal = message::<serde_json::Value>(&nested(1 << 20), usize::MAX).unwrap();
        assert!(refusal.contains("more than 127 deep"), "{refusal}");
    }

    #[test]
    fn a_bad_value_is_blamed_on_its_key_and_bad_syntax_on_its_byte() {
        let message = |line| message::<BTreeMap<String, Vec<u8>>>(line, 8).unwrap();
        assert_eq!(
            message(r#"{"a": [1, true]}"#),
            "in, line 1, column `a[1]`: invalid type: boolean `true`, expected u8"
        );
        assert!(message(r#"{"a" 1}"#).contains("expected `:` at byte 6"));
    }
}
