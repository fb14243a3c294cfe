//! What a snapshot holds of a source's files.

use serde::{Deserialize, Serialize};

use super::trail::Trail;
use crate::dialect::Dialect;
use crate::input::{Disk, Mark, Position, Stat, Torn};

/// The name of the source's state: a map from each file's path to its [`Saved`].
pub(super) const FILES: &str = "files";

/// All that is needed to go on with one file. It does not depend on the source's other files.
///
/// Snapshots hold this by field name: never change a field, and give new ones a default.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Saved {
    pub(super) position: Position,
    pub(super) dialect: Dialect,
    /// The file up to the end of its first row, by which a copy of it is known.
    pub(super) opening: Option<Mark>,
    /// What finds a followed file after it has been renamed.
    pub(super) identity: Option<u64>,
    /// It was read to its end.
    pub(super) finished: bool,
    /// The [`sample`](crate::input::Disk::sample) of a finished file, which spares reading it again.
    #[serde(default)]
    pub(super) sample: Option<u32>,
    #[serde(default)]
    pub(super) original: Option<Original>,
    /// What earlier generations ended in, and is yet to be given as bad rows.
    #[serde(default)]
    pub(super) torn: Vec<Torn>,
    /// This tells the file from a later one that is given its identity.
    #[serde(default)]
    pub(super) created: Option<u64>,
    /// When a finished file was last modified, by which it is known under another name.
    #[serde(default)]
    pub(super) modified: Option<u64>,
    #[serde(default)]
    pub(super) trail: Option<Trail>,
    #[serde(default)]
    pub(super) sequel: Sequel,
}

/// What a generation takes over from the one before, if the log was truncated under its writer.
///
/// Snapshots hold this by field name: never change a field, and give new ones a default.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Sequel {
    /// The header, which the writer does not know to write again, and its dialect.
    pub(super) header: Option<(String, Dialect)>,
    /// The first line is the rest of a row.
    pub(super) is_cut: bool,
}

/// A generation that has gone from the folder, so that the next may be a longer copy of it.
///
/// Snapshots hold this by field name: never change a field, and give new ones a default.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Original {
    /// After its last whole row, or if it had none, after its torn one.
    pub(super) position: Position,
    pub(super) dialect: Dialect,
    pub(super) opening: Option<Mark>,
}

impl Saved {
    pub(super) fn start_of(file: Stat) -> Self {
        Self { identity: Some(file.identity), created: file.created, ..Self::default() }
    }

    pub(super) fn is_of(&self, file: Stat) -> bool {
        self.identity == Some(file.identity)
            && self.created.zip(file.created).is_none_or(|(own, other)| own == other)
    }

    pub(super) fn is_of_disk(&self, disk: Option<&Disk>) -> bool {
        disk.is_some_and(|it| self.is_of(it.stat()))
    }

    pub(super) fn into_original(self) -> Original {
        Original { position: self.position, dialect: self.dialect, opening: self.opening }
    }
}

impl From<Original> for Saved {
    fn from(Original { position, dialect, opening }: Original) -> Self {
        Self { position, dialect, opening, ..Self::default() }
    }
}
