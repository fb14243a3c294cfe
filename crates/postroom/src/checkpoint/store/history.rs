//! What a run remembers of the checkpoints before the next.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Release;

use super::{CheckpointError, StoreWriter};
use crate::checkpoint::format::{CheckpointId, CheckpointName, Manifest, Merge};

#[derive(Default)]
pub(super) struct History {
    /// The last checkpoint that was committed or restored, which the next builds on.
    pub(super) last: Option<Manifest>,
    /// The first part that it has no file for, if this run has committed it.
    pub(super) spare_part: Option<u64>,
    /// One of its files is missing or damaged, so the next must be a full one.
    pub(super) is_broken: bool,
    /// Tells the tasks whether the checkpoint under way may build on it.
    pub(super) has_base: Arc<AtomicBool>,
    pub(super) merge: Option<Merging>,
    /// The data files of each published checkpoint whose manifest has been seen.
    pub(super) files: BTreeMap<CheckpointId, BTreeSet<String>>,
}

/// A merge that no committed manifest has taken up yet.
pub(super) struct Merging {
    pub(super) merge: Merge,
    /// Its file, until that is finished.
    pub(super) writer: Option<Box<dyn StoreWriter>>,
    /// The files that it reads.
    pub(super) inputs: BTreeSet<String>,
}

impl History {
    /// Starts a run, which has restored `last`.
    pub(super) fn reset(&mut self, last: Option<Manifest>) {
        *self = Self { last, has_base: Arc::clone(&self.has_base), ..Self::default() };
    }

    /// Decides whether the checkpoint that begins may build on the last, given the store's `files`.
    pub(super) fn offer_base(&mut self, files: &[String]) {
        let needed = self.last.as_ref().map(data_files);
        self.is_broken |= needed.is_some_and(|needed| !needed.iter().all(|it| files.contains(it)));
        self.has_base.store(self.last.is_some() && !self.is_broken, Release);
    }

    pub(super) fn note_failed_read(&mut self, error: &CheckpointError) {
        self.is_broken |= matches!(error, CheckpointError::Format(_));
    }

    pub(super) fn note_commit(&mut self, manifest: Manifest, spare_part: u64) {
        self.is_broken &= manifest.states().any(|state| state.is_increment);
        self.files.insert(manifest.id, data_files(&manifest));
        (self.last, self.spare_part) = (Some(manifest), Some(spare_part));
    }
}

/// The files that a checkpoint's blocks are in.
pub(super) fn data_files(manifest: &Manifest) -> BTreeSet<String> {
    let own = CheckpointName::Id(manifest.id);
    manifest.lengths().into_keys().map(|file| file.name(&own)).collect()
}
