//! Runs merges against the store: between its other work, or at once if they have fallen behind.
//!
//! A merged file is named after a checkpoint of this run, so no other run can write the same one.
//! A merge that fails loses nothing, and is planned again after the next checkpoint.

use std::task::Poll;

use super::history::{Merging, data_files};
use super::{CheckpointError, Storage};
use crate::checkpoint::format::{CheckpointName, Manifest, Merge, Urgency};

impl Storage {
    /// Starts a merge of the last checkpoint's files, if one is due. Returns whether it did.
    pub(crate) fn start_merge(&mut self) -> bool {
        let (Some(part), None) = (self.history.spare_part.take(), &self.history.merge) else {
            return false;
        };
        let last = self.history.last.take();
        self.history.merge = last.as_ref().and_then(|last| self.plan(last, Urgency::Due, part));
        self.history.last = last;
        self.history.merge.is_some()
    }

    /// Takes one short step. Once it is over, says whether there is a reason for another checkpoint.
    pub(crate) fn poll_merge(&mut self) -> Poll<bool> {
        let Some(mut merging) = self.history.merge.take_if(|it| it.writer.is_some()) else {
            return Poll::Ready(false);
        };
        if !self.advance(&mut merging) {
            return Poll::Ready(self.history.is_broken);
        }
        match self.history.merge.insert(merging).writer {
            Some(_) => Poll::Pending,
            None => Poll::Ready(true),
        }
    }

    /// Completes a manifest with what it inherits, and with any merge that is done or overdue. Its
    /// file `spare_part` is free. Returns whether the merge that was under way is in it.
    ///
    /// It merges only while it `has_time`, since a checkpoint that timed out would be no better off.
    pub(super) fn link(
        &mut self,
        manifest: &mut Manifest,
        spare_part: u64,
        has_time: &dyn Fn() -> bool,
    ) -> bool {
        let mut lengths = manifest.lengths();
        if let Some(last) = &self.history.last {
            lengths.extend(last.lengths());
            manifest.inherit(last);
        }
        manifest.list_files(&lengths);
        let mut apply = |Merging { merge, .. }: &Merging, manifest: &mut Manifest| {
            merge.apply(manifest);
            lengths.insert(merge.file, merge.length);
            manifest.list_files(&lengths);
        };
        if manifest.merge_from(Urgency::Overdue).is_some() {
            while has_time() && self.poll_merge().is_pending() {}
        }
        let done = self.history.merge.as_ref().filter(|it| it.writer.is_none());
        let is_taken = done.map(|done| apply(done, manifest)).is_some();
        if has_time()
            && let Some(mut merging) = self.plan(manifest, Urgency::Overdue, spare_part)
        {
            while merging.writer.is_some() {
                if !(has_time() && self.advance(&mut merging)) {
                    return is_taken;
                }
            }
            apply(&merging, manifest);
        }
        is_taken
    }

    fn plan(&mut self, manifest: &Manifest, urgency: Urgency, part: u64) -> Option<Merging> {
        let from = manifest.merge_from(urgency).filter(|_| !self.history.is_broken)?;
        let merge = Merge::new(manifest, from, part);
        let writer = self.create(&CheckpointName::Id(manifest.id).data_file(part));
        let writer = Some(writer.map_err(|error| self.give_up(&error)).ok()?);
        Some(Merging { merge, writer, inputs: data_files(manifest) })
    }

    /// Returns whether the step succeeded.
    fn advance(&mut self, Merging { merge, writer, .. }: &mut Merging) -> bool {
        let (own, location) = (CheckpointName::Id(merge.checkpoint()), self.location.clone());
        let file = merge.file.name(&own);
        let read = |blocks: &_| self.read_blocks(&own, blocks);
        let stepped = merge.step(read, |it| location.of(Some(&it.name(&own)))).and_then(|bytes| {
            location.attempt("write", Some(&file), || {
                writer.iter_mut().try_for_each(|writer| writer.write_all(&bytes))?;
                writer.take_if(|_| merge.is_done()).map_or(Ok(()), |writer| writer.finish())
            })
        });
        stepped.map_err(|error| self.give_up(&error)).is_ok()
    }

    fn give_up(&mut self, error: &CheckpointError) {
        tracing::warn!(%error, "the files of earlier checkpoints stay unmerged");
        self.history.note_failed_read(error);
    }
}
