//! Which of a log's generations have been read.
//!
//! Rotation changes names, and copying or compressing changes inode numbers, which are soon used
//! again too. An empty log has no content to be known by either. What lasts is modification times.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::generation::Generation;
use super::order::is_named_after;
use crate::error::ReadErrorKind;
use crate::input::{Stat, is_ahead};

/// Snapshots hold this by field name: never change a field, and give new ones a default.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Trail {
    /// Generations that were last modified up to then come before the one being read.
    pub(super) until: u64,
    /// So do those with these times, which are from a clock that was ahead, or of backups.
    pub(super) ahead: Vec<u64>,
    /// When the log had last been modified, the last time that no generation was found unread.
    pub(super) seen: u64,
    /// The generation before, which may yet be written to, or be copied and so get a later time.
    pub(super) previous: Option<Previous>,
    /// The last copy that was read, which gets a later time if it is compressed by hand.
    #[serde(default)]
    pub(super) last_copy: Option<LastCopy>,
    /// The generation being read is a copy, made before the log was truncated.
    pub(super) is_copy: bool,
    /// The last time that the log was rotated, it was copied and truncated.
    #[serde(default)]
    pub(super) truncates: bool,
    /// How large the log was seen to be. Its copy must be no smaller.
    pub(super) owed: u64,
    /// Where a generation was seen to go.
    pub(super) folder: Option<String>,
    /// For how many looks a rotation has seemed to be under way.
    #[serde(skip)]
    pub(super) doubts: u32,
}

/// Snapshots hold this by field name: never change a field, and give new ones a default.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct Previous {
    head_len: usize,
    head_checksum: u32,
    len: u64,
}

impl Previous {
    pub(super) fn new(head: &[u8], len: u64) -> Self {
        Self { head_len: head.len(), head_checksum: crc32fast::hash(head), len }
    }
}

/// It is known by all of its content, since the next copy may begin alike.
///
/// Snapshots hold this by field name: never change a field, and give new ones a default.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) struct LastCopy {
    len: u64,
    checksum: u32,
    file_size: u64,
    created: Option<u64>,
}

impl LastCopy {
    /// For a `file` that has `rest` after the content with this length and CRC-32.
    pub(super) fn new((len, checksum): (u64, u32), rest: &[u8], file: Stat) -> Self {
        let mut hasher = crc32fast::Hasher::new_with_initial(checksum);
        hasher.update(rest);
        let (len, checksum) = (len + rest.len() as u64, hasher.finalize());
        Self { len, checksum, file_size: file.len, created: file.created }
    }

    fn is_content_of(&self, generation: &Generation) -> bool {
        generation.content_len() == Some(self.len as u32)
            && generation.checksum() == Some(self.checksum)
    }

    /// Whether it is the same file, or packed otherwise. If neither, rotation may have made it.
    fn may_have_become(&self, file: Stat) -> bool {
        file.len != self.file_size || file.created.is_some() && file.created == self.created
    }
}

impl Trail {
    /// For a position that was saved without one. Only its file or content can show where it is.
    pub(super) fn unknown() -> Self {
        Self { seen: u64::MAX, ..Self::default() }
    }

    pub(super) fn is_past(&self, generation: &Generation) -> bool {
        generation.stat.modified <= self.until || self.ahead.contains(&generation.stat.modified)
    }

    /// Notes that the generation with this time is past.
    pub(super) fn pass(&mut self, modified: u64) {
        if !is_ahead(modified) {
            self.until = self.until.max(modified);
        } else if !self.ahead.contains(&modified) {
            self.ahead.push(modified);
        }
    }

    /// Goes by names if the clock has been set back, or new generations would seem to be past.
    pub(super) fn mind_clock(&mut self, all: &[Generation]) {
        if !is_ahead(self.until) {
            return;
        }
        let until = std::mem::take(&mut self.until);
        for past in all.iter().filter(|it| is_ahead(it.stat.modified) && it.stat.modified <= until)
        {
            let before = all.iter().filter(|it| is_named_after(past, it));
            before.chain([past]).for_each(|it| self.pass(it.stat.modified));
        }
    }

    /// Whether `all` go back far enough that none can have been deleted unread.
    pub(super) fn is_reached_by<'a>(&self, mut all: impl Iterator<Item = &'a Generation>) -> bool {
        all.any(|it| it.stat.modified <= self.until.max(self.seen))
    }

    pub(super) fn folders(&self, given: Option<&PathBuf>) -> Vec<PathBuf> {
        given.cloned().into_iter().chain(self.folder.as_ref().map(PathBuf::from)).collect()
    }

    /// Finds what has been read among `all`, where it has since been given a later time.
    pub(super) fn recognise(&mut self, all: &[Generation]) -> Result<(), ReadErrorKind> {
        self.recognise_previous(all)?;
        let (past, unread): (Vec<_>, Vec<_>) = all.iter().partition(|it| self.is_past(it));
        for (index, it) in unread.into_iter().filter(|it| !it.is_empty()).enumerate() {
            // In one series the same content may come twice, so it must be in place of the first.
            let is_last_copy = self.last_copy.is_some_and(|last| {
                last.may_have_become(it.stat)
                    && last.is_content_of(it)
                    && !past.iter().rev().any(|it| last.is_content_of(it))
            });
            // The oldest with this content shows where rotation puts its own.
            let is_backup = past.iter().any(|old| !it.is_named_like(old))
                && past
                    .iter()
                    .find(|old| it.has_content_of(old))
                    .is_some_and(|old| !it.is_named_like(old));
            if is_last_copy && index == 0 {
                self.pass(it.stat.modified);
                return self.recognise(all);
            } else if is_last_copy || is_backup {
                // Unread generations may be older than it.
                self.ahead.push(it.stat.modified);
            }
        }
        Ok(())
    }

    /// Finds the previous generation among `all`, so that it does not pass for a later one.
    fn recognise_previous(&mut self, all: &[Generation]) -> Result<(), ReadErrorKind> {
        let Some(Previous { head_len, head_checksum, len }) = self.previous else { return Ok(()) };
        if all.iter().all(|it| self.is_past(it)) {
            return Ok(());
        }
        let until = self.until;
        for generation in all.iter().filter(|it| it.stat.modified >= until) {
            let head = generation.head().unwrap_or_default();
            if head.get(..head_len).is_some_and(|it| crc32fast::hash(it) == head_checksum) {
                if head.len() > head_len || !generation.is_archive() && generation.stat.len > len {
                    return Err(written_after_it_was_left());
                }
                self.pass(generation.stat.modified);
                break;
            }
        }
        Ok(())
    }
}

pub(super) fn written_after_it_was_left() -> ReadErrorKind {
    ReadErrorKind::RowsMissed {
        cause: "the rotated file was written to after its successor had been",
    }
}
