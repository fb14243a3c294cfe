//! What snapshots hold of a file sink. They have no folder in them, so the folder may move.
//!
//! Snapshots hold these by field name: never change a field, and give new ones a default.

use serde::{Deserialize, Serialize};

use super::name;

/// The name of the sink's state in snapshots.
pub(super) const FILES: &str = "files";

/// A file that a [`FileSink`](crate::FileSink) has written and synced, and has yet to commit.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PartFile {
    /// The name that committing gives it, after the folders of its partition.
    pub(super) name: String,
    pub(super) length: u64,
    /// One for each restore that has carried on with it, oldest first. The last is the file to commit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) copies: Vec<String>,
}

impl PartFile {
    /// The name that it has until it is committed.
    pub(super) fn unfinished(&self) -> String {
        name::unfinished(&self.name, self.copies.last())
    }

    /// The names that it had before. Older snapshots need those files until it is committed.
    pub(super) fn superseded(&self) -> impl Iterator<Item = String> {
        let all = [None].into_iter().chain(self.copies.iter().map(Some));
        all.take(self.copies.len()).map(|copy| name::unfinished(&self.name, copy))
    }
}

/// A part that takes more records.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct InProgress {
    pub(super) part: PartFile,
    pub(super) layout: Layout,
    /// The processing time of its first record, or an earlier one if that time has stood still.
    pub(super) started_ms: i64,
}

/// What all the records of one file have in common.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Layout {
    /// With its line break. It is empty for JSON Lines, and never for CSV. For Parquet it only
    /// describes the columns.
    pub(super) header: String,
    /// If not, some records may still have guards.
    pub(super) escapes_formulas: bool,
}

impl Layout {
    /// Whether a file of this layout can take a record of the `other`.
    pub(super) fn admits(&self, other: &Self) -> bool {
        self.header == other.header && (other.escapes_formulas || !self.escapes_formulas)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Files {
    /// Readers may take committed files away, so the folder alone cannot tell this.
    pub(super) next_sequence: u64,
    /// The part that is in no partition.
    in_progress: Option<InProgress>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    partitions: Vec<InProgress>,
}

impl Files {
    pub(super) fn new(next_sequence: u64, parts: impl Iterator<Item = InProgress>) -> Self {
        let (partitions, mut rest): (Vec<_>, _) = parts.partition(|it| it.part.name.contains('/'));
        Self { next_sequence, in_progress: rest.pop(), partitions }
    }

    pub(super) fn into_parts(self) -> impl Iterator<Item = InProgress> {
        self.in_progress.into_iter().chain(self.partitions)
    }
}
