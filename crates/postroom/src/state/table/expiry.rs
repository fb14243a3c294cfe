//! Values that expire, and a time to live that changes between two runs.

use std::task::Poll;
use std::time::Duration;

use postroom_mailbox::Timestamp;

use super::{Content, Namespace, Table, entry_at};
use crate::state::{Key, Slot, SnapshotContext, StateError, TimeDomain, Ttl};

pub(super) const TIME_TO_LIVE: &str = "postroom.time-to-live";

impl<K: Key, N: Namespace, V: 'static> Table<K, N, V> {
    /// A value that expires at or before `limit`. Pending is as for [`poll_due`](Self::poll_due).
    #[inline]
    pub(crate) fn poll_expired(&mut self, limit: Timestamp) -> Poll<Option<Slot>> {
        self.content.timers.poll_expired(limit)
    }

    pub(crate) fn drop_expired(&mut self, slot: Slot) {
        self.before_change(slot);
        entry_at(&mut self.content.entries, slot).value = None;
        self.content.timers.set_expiry(slot, None);
        self.remove_unless_timed(slot);
    }

    /// Fits restored state to a time to live that may have been added, raised, lowered or removed.
    pub(crate) fn adopt_ttl(&mut self, ttl: Option<Ttl>) {
        let millis = ttl.map(|it| it.time_to_live.as_millis().try_into().unwrap_or(u64::MAX));
        let before = std::mem::replace(&mut self.time_to_live, millis);
        let raised = millis.zip(before).map_or(0, |(now, before)| now.saturating_sub(before));
        let Content { entries, timers, .. } = &mut self.content;
        let ordinary = timers.len(TimeDomain::Event) + timers.len(TimeDomain::Processing);
        if ttl.is_none() && timers.len_of_all() == ordinary {
            return;
        }
        for (index, _) in entries
            .iter()
            .enumerate()
            .filter(|(_, it)| it.as_ref().is_some_and(|it| it.value.is_some()))
        {
            let (slot, latest) = (Slot::new(index), ttl.map(Ttl::end));
            let saved = timers.expiry(slot);
            let moved = saved.map_or(Timestamp::MAX, |it| it + Duration::from_millis(raised));
            let expiry = latest.map(|latest| latest.min(moved));
            if expiry != saved {
                timers.set_expiry(slot, expiry);
            }
        }
    }

    /// An empty table saves none, so that its operator may still be replaced by another kind.
    pub(super) fn save_time_to_live(&self, cx: &mut SnapshotContext<'_>) -> Result<(), StateError> {
        let millis = self.time_to_live.filter(|_| self.content.entries.len() > self.vacant.len());
        millis.map_or(Ok(()), |millis| cx.save_reserved(TIME_TO_LIVE, &millis))
    }
}
