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

/// The name that it has until then.
pub(super) fn unfinished(committed: &str) -> String {
    let (partition, file) = split(committed);
    format!("{partition}.{file}{UNFINISHED}")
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

/// The name that it would be committed under, and its task, if this is an unfinished part's name.
pub(super) fn target_of(name: &str) -> Option<(String, usize)> {
    let (partition, file) = split(name);
    let target = file.strip_prefix('.')?.strip_suffix(UNFINISHED)?;
    Some((format!("{partition}{target}"), parse(target)?.1))
}
