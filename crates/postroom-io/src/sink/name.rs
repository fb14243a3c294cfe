//! What part files are called. Saved states and readers both depend on it.

use std::hash::{BuildHasher, RandomState};

const SEQUENCE_DIGITS: usize = 12;
const TOKEN_DIGITS: usize = 16;
const UNFINISHED: &str = ".unfinished";

/// A number that tells one run's files from another's, so that no name is used for two contents.
pub(super) fn run_token() -> u64 {
    RandomState::new().hash_one(())
}

/// The name that a part has in its partition once it is committed.
pub(super) fn committed(sequence: u64, token: u64, task: usize, extension: &str) -> String {
    let task = if task == 0 { String::new() } else { format!("-{task}") };
    format!("part-{sequence:0SEQUENCE_DIGITS$}-{token:0TOKEN_DIGITS$x}{task}.{extension}")
}

/// What tells one run's copy of an unfinished part from another's. It has the task that makes it.
pub(super) fn copy(token: u64, task: usize) -> String {
    format!("{token:0TOKEN_DIGITS$x}-{task}")
}

/// The name that a part, or a copy of it, has until it is committed.
pub(super) fn unfinished(committed: &str, copy: Option<&String>) -> String {
    let (partition, file) = split(committed);
    match copy {
        Some(copy) => format!("{partition}.{file}.{copy}{UNFINISHED}"),
        None => format!("{partition}.{file}{UNFINISHED}"),
    }
}

/// A name's partition, such as `day=2026-01-31/` or nothing, and the rest.
pub(super) fn split(name: &str) -> (&str, &str) {
    name.split_at(name.rfind('/').map_or(0, |slash| slash + 1))
}

/// The sequence number and the task, if this is the name of a committed part in any format.
pub(super) fn parse(name: &str) -> Option<(u64, usize)> {
    let (stem, extension) = split(name).1.rsplit_once('.')?;
    let (sequence, token) = stem.strip_prefix("part-")?.split_once('-')?;
    let (token, task) = token.split_once('-').unwrap_or((token, "0"));
    let ours = matches!(extension, "csv" | "jsonl" | "parquet")
        && sequence.len() >= SEQUENCE_DIGITS
        && sequence.bytes().chain(task.bytes()).all(|byte| byte.is_ascii_digit())
        && token.len() == TOKEN_DIGITS
        && token.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    sequence.parse().ok().zip(task.parse().ok()).filter(|_| ours)
}

/// The task that made it, if this is an unfinished part's name.
pub(super) fn maker_of(name: &str) -> Option<usize> {
    let inner = split(name).1.strip_prefix('.')?.strip_suffix(UNFINISHED)?;
    parse(inner).map(|(_, task)| task).or_else(|| {
        let (committed, copy) = inner.rsplit_once('.')?;
        parse(committed).and(copy.split_once('-')?.1.parse().ok())
    })
}
