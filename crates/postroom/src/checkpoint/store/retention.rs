//! Deletes the checkpoints beyond those retained, and the data files that nothing needs.

use std::collections::BTreeSet;

use super::Storage;
use super::history::data_files;
use super::marks::Gap;
use super::storage::published;
use crate::checkpoint::format::{CheckpointId, CheckpointName};

impl Storage {
    /// It touches nothing newer than this run's last checkpoint, since that would be another run's.
    pub(crate) fn prune(&mut self, retained: usize) {
        let listed =
            self.owned_files().inspect_err(|error| tracing::warn!(%error, "old checkpoints stay"));
        let (Ok(files), Some(last)) = (listed, self.history.last.as_ref().map(|it| it.id)) else {
            return;
        };
        self.delete_void(&files);
        let mut kept = Vec::from_iter(published(&files).iter().filter_map(CheckpointName::id));
        let own = kept.partition_point(|id| *id <= last);
        let expired = Vec::from_iter(kept.drain(..own.saturating_sub(retained)));
        let oldest = kept.first().copied().filter(|_| own >= retained);
        kept.extend(
            expired.into_iter().filter(|id| !self.delete(&CheckpointName::Id(*id).manifest_file())),
        );
        self.history.files.retain(|id, _| kept.contains(id));
        // A manifest that arrives in one of these is older than all that are retained, and expires.
        for gap in Gap::all(&files).filter(|it| Some(CheckpointId::new(it.reserved)) < oldest) {
            self.delete(&gap.file());
        }

        let mut needed = BTreeSet::new();
        // A manifest that cannot be read might need any file that is not newer.
        let unread = kept
            .iter()
            .filter(|id| self.files_of(**id).map(|it| needed.extend(it)).is_none())
            .max();
        if let Some(merging) = &self.history.merge {
            needed.extend(merging.inputs.iter().cloned());
            needed.insert(merging.merge.file.name(&CheckpointName::Id(last)));
        }
        for file in files.iter().filter(|file| !needed.contains(*file)) {
            // A savepoint's data is the user's even without a manifest: it may be being copied in.
            let id = CheckpointName::of_data_file(file).and_then(|name| name.id());
            if id.is_some_and(|id| id <= last && Some(&id) > unread) {
                self.delete(file);
            }
        }
    }

    fn delete_void(&mut self, files: &[String]) {
        let gaps = Vec::from_iter(Gap::all(files));
        for file in files {
            let id = CheckpointName::of_manifest_file(file).and_then(|name| name.id());
            if id.is_some_and(|id| Gap::voids(&gaps, id)) {
                tracing::warn!(file, "deleting a manifest that came after a later run had started");
                self.delete(file);
            }
        }
    }

    /// Part 0 is among them even if it is empty.
    fn files_of(&mut self, id: CheckpointId) -> Option<BTreeSet<String>> {
        let name = CheckpointName::Id(id);
        if !self.history.files.contains_key(&id) {
            let files = data_files(&self.manifest(&name).ok()?);
            self.history.files.insert(id, files);
        }
        Some(self.history.files[&id].iter().cloned().chain([name.data_file(0)]).collect())
    }
}
