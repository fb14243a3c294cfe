//! What checkpoints, and their files, are called.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::CheckpointId;

const MANIFEST: &str = ".manifest";
const DATA: &str = ".data";
const RESERVED: &str = "reserved-";

/// One of the checkpoints in a store.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum CheckpointName {
    /// An ordinary checkpoint.
    Id(CheckpointId),
    /// A [savepoint](crate::Handle::savepoint).
    Savepoint(String),
}

impl CheckpointName {
    /// A savepoint's name is part of its files' names, so it must be safe in any store.
    pub(crate) fn is_valid(&self) -> bool {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_.".contains(c);
        match self {
            Self::Id(_) => true,
            Self::Savepoint(name) => (1..=100).contains(&name.len()) && name.chars().all(is_plain),
        }
    }

    fn stem(&self) -> String {
        match self {
            Self::Id(id) => format!("checkpoint-{:010}", id.get()),
            Self::Savepoint(name) => format!("savepoint-{name}"),
        }
    }

    pub(crate) fn manifest_file(&self) -> String {
        self.stem() + MANIFEST
    }

    pub(crate) fn data_file(&self, part: u64) -> String {
        match part {
            0 => self.stem() + DATA,
            _ => format!("{}{DATA}-{part}", self.stem()),
        }
    }

    pub(crate) fn of_manifest_file(file: &str) -> Option<Self> {
        Self::from_stem(file.strip_suffix(MANIFEST)?)
    }

    pub(crate) fn of_data_file(file: &str) -> Option<Self> {
        let (stem, part) = file.rsplit_once(DATA)?;
        let part = part.strip_prefix('-').map_or(Ok(0), str::parse).ok()?;
        Self::from_stem(stem).filter(|name| name.data_file(part) == file)
    }

    fn from_stem(stem: &str) -> Option<Self> {
        let name = match stem.split_once('-')? {
            ("checkpoint", id) => Self::Id(CheckpointId::new(id.parse().ok()?)),
            (_, name) => Self::Savepoint(name.to_owned()),
        };
        (name.is_valid() && name.stem() == stem).then_some(name)
    }

    pub(crate) fn id(&self) -> Option<CheckpointId> {
        match self {
            Self::Id(id) => Some(*id),
            Self::Savepoint(_) => None,
        }
    }
}

impl fmt::Display for CheckpointName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => write!(f, "checkpoint {id}"),
            Self::Savepoint(name) => write!(f, "savepoint `{name}`"),
        }
    }
}

/// The empty file that says that no id up to this one may be used again.
pub(crate) fn reservation_file(id: CheckpointId) -> String {
    format!("{RESERVED}{:010}", id.get())
}

pub(crate) fn of_reservation_file(file: &str) -> Option<CheckpointId> {
    let id = CheckpointId::new(file.strip_prefix(RESERVED)?.parse().ok()?);
    (reservation_file(id) == file).then_some(id)
}
