//! A table's part in a checkpoint, from its barrier to its completion.

use std::sync::Arc;
use std::task::{Poll, ready};

use super::Table;
use super::capture::Capture;
use super::changes::TableSize;
use crate::checkpoint::CheckpointId;
use crate::state::encoding::shape_of;
use crate::state::{Key, Namespace, SnapshotContext, StateError};

impl<K: Key, N: Namespace, V: 'static> Table<K, N, V> {
    pub(crate) fn begin_snapshot(
        &mut self,
        cx: &mut SnapshotContext<'_>,
    ) -> Result<(), StateError> {
        assert!(self.capture.is_none(), "a table takes one snapshot at a time");
        self.check()?;
        self.save_time_to_live(cx)?;
        self.watermarks.iter().for_each(|watermarks| cx.save_watermarks(watermarks));
        let mut info = self.content.schema.describe(N::STATE_NAME, N::KIND, Some(shape_of::<K>()));
        info.keys = Some(self.counts().entries as u64);
        let state = cx.declare(info)?;

        self.spill.iter_mut().for_each(|spill| spill.generation += 1);
        let disk = self.spilled().map(|spill| (Arc::clone(&spill.disk), spill.generation));
        let (slots, items) = (self.content.entries.len(), self.items());
        let size = TableSize { slots, items, is_spilled: disk.is_some() };
        let to_save = self.changes.barrier(cx.id(), cx.base(), &mut self.marks.changed, size);
        if self.changes.is_tracking
            && self.content.saved_sizes.len() < slots
            && to_save.round.base.is_none()
        {
            // Zeroed memory comes untouched, whereas growing the old array would be a pause.
            self.content.saved_sizes = vec![0; slots];
        }
        self.capture =
            Some(Box::new(Capture::new(state, to_save, disk, self.content.disk.clone(), cx)));
        self.update_access();
        Ok(())
    }

    pub(crate) fn sweep(
        &mut self,
        entries: u32,
        cx: &mut SnapshotContext<'_>,
    ) -> Poll<Result<(), StateError>> {
        self.check()?;
        let Some(capture) = &mut self.capture else { return Poll::Ready(Ok(())) };
        capture.sweep(entries, &mut self.content, &self.changes.log).map_err(Self::error)?;
        let size = ready!(capture.write_out(entries > 0, self.changes.owed_replaces, cx))
            .map_err(Self::error)?;
        self.changes.full_size = size.unwrap_or(self.changes.full_size);
        self.abort_snapshot();
        Poll::Ready(Ok(()))
    }

    pub(crate) fn abort_snapshot(&mut self) {
        self.changes.owed_replaces += self.capture.take().map_or(0, |capture| capture.replaces());
        self.update_access();
    }

    /// Hears that a checkpoint is the one that the next builds on.
    pub(crate) fn complete_snapshot(&mut self, id: CheckpointId) {
        if self.capture.is_none() {
            self.changes.complete(id);
        }
    }
}
