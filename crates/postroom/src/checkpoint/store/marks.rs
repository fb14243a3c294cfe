//! The empty files whose names say who owns a store, and which of its manifests do not count.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

use crate::checkpoint::format::{CheckpointId, CheckpointName};

/// A process that has taken a store over. A later one is greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Owner {
    epoch: u64,
    /// Random, to order two that took the same epoch at the same time.
    token: u64,
}

impl Owner {
    /// A new one, above all that have left a mark among `files`.
    pub(super) fn after(files: &[String]) -> Self {
        let marks = Self::all(files).chain(Gap::all(files).map(|gap| gap.owner));
        let epoch = marks.max().map_or(1, |last| last.epoch.saturating_add(1));
        Self { epoch, token: RandomState::new().hash_one((std::process::id(), SystemTime::now())) }
    }

    pub(super) fn all(files: &[String]) -> impl Iterator<Item = Self> {
        files.iter().filter_map(|file| {
            Self::parse(file.strip_prefix("owner-")?).filter(|owner| owner.file() == *file)
        })
    }

    fn parse(text: &str) -> Option<Self> {
        let (epoch, token) = text.split_once('-')?;
        Some(Self { epoch: epoch.parse().ok()?, token: u64::from_str_radix(token, 16).ok()? })
    }

    pub(super) fn file(self) -> String {
        format!("owner-{self}")
    }

    /// The file that keeps every other owner from a savepoint's name while this one may write to it.
    pub(super) fn claim(self, savepoint: &CheckpointName) -> String {
        format!("{}{self}", claim_prefix(savepoint))
    }

    pub(super) fn others_claim(
        own: Option<Self>,
        savepoint: &CheckpointName,
        files: &[String],
    ) -> Option<String> {
        let prefix = claim_prefix(savepoint);
        let mut owners = files.iter().filter_map(|file| Self::parse(file.strip_prefix(&prefix)?));
        owners.find(|owner| Some(*owner) != own).map(|owner| owner.claim(savepoint))
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:010}-{:016x}", self.epoch, self.token)
    }
}

fn claim_prefix(savepoint: &CheckpointName) -> String {
    savepoint.manifest_file() + "-begun-by-"
}

/// What a run found when it began: checkpoint `newest`, or 0, and none from there up to `reserved`.
/// A manifest that turns up in between is void. A later run's gap is greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Gap {
    pub(super) owner: Owner,
    /// Counts the owner's runs.
    pub(super) run: u64,
    pub(super) newest: u64,
    pub(super) reserved: u64,
}

impl Gap {
    pub(super) fn all(files: &[String]) -> impl Iterator<Item = Self> {
        files.iter().filter_map(|file| {
            let mut fields = file.strip_prefix("run-")?.rsplitn(4, '-');
            let mut number = || fields.next()?.parse().ok();
            let (reserved, newest, run) = (number()?, number()?, number()?);
            let gap = Self { owner: Owner::parse(fields.next()?)?, run, newest, reserved };
            (gap.file() == *file).then_some(gap)
        })
    }

    pub(super) fn file(self) -> String {
        let Self { owner, run, newest, reserved } = self;
        format!("run-{owner}-{run}-{newest}-{reserved}")
    }

    /// The latest run that speaks of an id decides, since an earlier one may have written its gap
    /// only after it was fenced.
    pub(super) fn voids(gaps: &[Self], id: CheckpointId) -> bool {
        let about = gaps.iter().filter(|gap| (gap.newest..=gap.reserved).contains(&id.get()));
        about.max().is_some_and(|gap| gap.newest != id.get())
    }
}
