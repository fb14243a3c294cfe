//! Values that expire, and a time to live that changes between two runs.

use std::task::{Poll, ready};
use std::time::Duration;

use postroom_mailbox::{BoxError, Timestamp};

use super::records::{ENTRIES, Header, read_record};
use super::{Namespace, Table};
use crate::state::key_bytes::read_key;
use crate::state::timers::EXPIRY;
use crate::state::{Key, Problem, Slot, SnapshotContext, StateError, Ttl};

pub(super) const TIME_TO_LIVE: &str = "postroom.time-to-live";

impl<K: Key, N: Namespace, V: 'static> Table<K, N, V> {
    /// A value that expires at or before `limit`. Pending is as for [`poll_due`](Self::poll_due).
    #[inline]
    pub(crate) fn poll_expired(&mut self, limit: Timestamp) -> Poll<Option<Slot>> {
        let expired = ready!(self.content.timers.poll_expired(limit));
        self.poll_spilled(EXPIRY, limit).map(|()| expired)
    }

    pub(crate) fn drop_expired(&mut self, slot: Slot, limit: Timestamp) {
        self.access_at(slot, |state| state.expire(limit));
    }

    /// For a read that comes before the timer of a collection's first expiry.
    pub(super) fn drop_expired_elements(&mut self, slot: Slot, ttl: Option<Ttl>) {
        let is_due = |ttl: &Ttl| self.content.timers.expiry(slot).is_some_and(|it| ttl.is_past(it));
        if let Some(ttl) = ttl.filter(|ttl| self.content.schema.elements.is_some() && is_due(ttl)) {
            self.drop_expired(slot, ttl.last_past());
        }
    }

    /// The same for a value that has only been read from the disk.
    pub(super) fn without_expired(
        &self,
        mut value: V,
        ttl: Option<Ttl>,
        expiry: Option<Timestamp>,
    ) -> Option<V> {
        match (
            ttl.filter(|ttl| expiry.is_some_and(|it| ttl.is_past(it))),
            &self.content.schema.elements,
        ) {
            (Some(ttl), Some(elements)) => {
                elements.expire(&mut value, ttl.last_past()).map(|_| value)
            }
            (expired, _) => expired.is_none().then_some(value),
        }
    }

    /// Fits restored state to a time to live that may have been added, raised, lowered or removed.
    /// That may be long, so it asks whether to `go_on`.
    pub(crate) fn adopt_ttl(
        &mut self,
        ttl: Option<Ttl>,
        go_on: &dyn Fn() -> Result<(), BoxError>,
    ) -> Result<(), BoxError> {
        let millis = ttl.map(|it| it.time_to_live.as_millis().try_into().unwrap_or(u64::MAX));
        let before = std::mem::replace(&mut self.time_to_live, millis);
        let expiries =
            self.content.timers.expiries() + self.spill.as_ref().map_or(0, |it| it.timers[EXPIRY]);
        if millis == before && (ttl.is_some() || expiries == 0) {
            return Ok(());
        }
        let raised = Duration::from_millis(
            millis.zip(before).map_or(0, |(now, before)| now.saturating_sub(before)),
        );
        let moved =
            |saved: Timestamp| ttl.map_or(Timestamp::MAX, |ttl| ttl.end().min(saved + raised));
        // The generation tells apart an entry that is evicted after it has been moved.
        self.spill.iter_mut().for_each(|spill| spill.generation += 1);
        for slot in (0..self.content.entries.len()).map(Slot::new) {
            self.move_expiry(slot, ttl.is_some(), &moved);
        }
        self.move_spilled_expiries(ttl.is_some(), &moved, go_on)
    }

    fn move_expiry(&mut self, slot: Slot, expires: bool, moved: &dyn Fn(Timestamp) -> Timestamp) {
        if self.value_at(slot).is_none() {
            return;
        }
        self.access_at(slot, |state| {
            let expiry = moved(state.timers.expiry(slot).unwrap_or(Timestamp::MAX));
            state.timers.set_expiry(slot, expires.then_some(expiry));
            if let (Some(elements), Some(value)) = (&state.schema.elements, &mut *state.value) {
                elements.move_expiries(value, moved);
            }
        });
    }

    /// Takes each entry that is only on the disk through memory.
    fn move_spilled_expiries(
        &mut self,
        expires: bool,
        moved: &dyn Fn(Timestamp) -> Timestamp,
        go_on: &dyn Fn() -> Result<(), BoxError>,
    ) -> Result<(), BoxError> {
        let mut after = Vec::new();
        while let Some(spill) = self.spilled() {
            go_on()?;
            let mut next = || -> Result<_, Problem> {
                let Some((key, record)) = spill.disk.scan(ENTRIES, &after, 1)?.pop() else {
                    return Ok(None);
                };
                after = key;
                let (Header { generation, .. }, stored) = read_record(&spill.disk, &record)?;
                Ok(Some((
                    generation < spill.generation,
                    read_key::<K>(stored.key)?,
                    N::from_stored(stored.window),
                )))
            };
            let Some((is_old, key, Some(namespace))) = next().map_err(Self::error)? else { break };
            if is_old
                && self.slot_of(&key, namespace).is_none()
                && let Some(slot) = self.load(&key, namespace)
            {
                self.move_expiry(slot, expires, moved);
            }
            while self.is_over_budget() {
                self.evict_some()?;
            }
        }
        Ok(())
    }

    /// An empty table saves none, so that its operator may still be replaced by another kind.
    pub(super) fn save_time_to_live(&self, cx: &mut SnapshotContext<'_>) -> Result<(), StateError> {
        let millis = self.time_to_live.filter(|_| self.counts().entries > 0);
        millis.map_or(Ok(()), |millis| cx.save_reserved(TIME_TO_LIVE, &millis))
    }
}
