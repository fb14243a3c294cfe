//! One key's state and timers, for the length of one call.

use std::fmt;

use postroom_mailbox::Timestamp;

use super::slot::Slot;
use super::timers::Timers;
use super::{Schema, TimeDomain, Timer, Ttl};

/// The state and timers of the current key.
///
/// A key with neither takes no memory: [`clear`](Self::clear) its state when it is done with.
pub struct KeyState<'a, K, V> {
    pub(super) key: &'a K,
    pub(super) value: &'a mut Option<V>,
    pub(super) slot: Slot,
    pub(super) timers: &'a mut Timers,
    pub(super) schema: &'a Schema<V>,
}

impl<K, V> KeyState<'_, K, V> {
    /// The current key.
    #[inline]
    pub fn key(&self) -> &K {
        self.key
    }

    /// The key's state, if it has any.
    #[inline]
    pub fn get(&self) -> Option<&V> {
        self.value.as_ref()
    }

    /// The key's state to change in place, if it has any.
    #[inline]
    pub fn get_mut(&mut self) -> Option<&mut V> {
        self.value.as_mut()
    }

    /// The key's state, which starts as `create()`.
    #[inline]
    pub fn or_insert_with(&mut self, create: impl FnOnce() -> V) -> &mut V {
        self.value.get_or_insert_with(create)
    }

    /// The key's state, which starts as the default.
    #[inline]
    pub fn or_default(&mut self) -> &mut V
    where
        V: Default,
    {
        self.or_insert_with(V::default)
    }

    /// Sets the key's state, and returns the one before.
    #[inline]
    pub fn set(&mut self, value: V) -> Option<V> {
        self.value.replace(value)
    }

    /// Removes the key's state, and returns it. Its timers stay.
    #[inline]
    pub fn clear(&mut self) -> Option<V> {
        self.value.take()
    }

    /// Sets a timer for this key. Setting an equal timer again does nothing.
    ///
    /// An event-time timer that is set at or below the watermark while handling a record waits
    /// for the next watermark. A timer that the end of input fires makes that end final, so a run
    /// that more input will follow needs [`suspend_at_end`](crate::Pipeline::suspend_at_end).
    #[inline]
    pub fn set_timer(&mut self, timer: Timer) {
        self.timers.set(self.slot, timer);
    }

    /// Deletes a timer of this key, if it is set.
    #[inline]
    pub fn cancel_timer(&mut self, timer: Timer) {
        self.timers.delete(self.slot, timer);
    }

    pub(crate) fn has_timer(&self, domain: TimeDomain) -> bool {
        self.timers.any(self.slot, domain).is_some()
    }

    pub(crate) fn slot(&self) -> Slot {
        self.slot
    }

    /// For a key with at most one timer in the domain: keeps the earlier of that and `timer`.
    #[inline]
    pub(crate) fn keep_earlier_timer(&mut self, timer: Timer) {
        let current = self.timers.any(self.slot, timer.domain());
        if current.is_none_or(|current| timer < current) {
            current.into_iter().for_each(|current| self.cancel_timer(current));
            self.set_timer(timer);
        }
    }

    /// Hides from `visit` a value that has expired, and gives an expiry to the one that it leaves.
    /// Unless `renew`, an expiry that is set stands.
    #[inline(always)]
    pub(crate) fn with_ttl<R>(
        &mut self,
        ttl: Option<Ttl>,
        renew: bool,
        visit: impl FnOnce(&mut Self) -> R,
    ) -> R {
        if let Some(ttl) = ttl {
            self.hide_expired(ttl);
        }
        let result = visit(self);
        if let Some(ttl) = ttl {
            self.set_expiry(ttl, renew);
        }
        result
    }

    #[inline]
    fn hide_expired(&mut self, ttl: Ttl) {
        if self.timers.expiry(self.slot).is_some_and(|it| ttl.is_past(it)) {
            self.expire(ttl.last_past());
        }
        if let (Some(elements), Some(value)) = (&self.schema.elements, &mut *self.value) {
            elements.renew_until(value, ttl.end());
        }
    }

    /// Drops a value whose time is up, or of a collection the elements that expire up to `limit`.
    pub(super) fn expire(&mut self, limit: Timestamp) {
        let collection = self.schema.elements.as_ref().zip(self.value.as_mut());
        let next = collection.and_then(|(elements, value)| elements.expire(value, limit));
        self.value.take_if(|_| next.is_none());
        self.timers.set_expiry(self.slot, next);
    }

    #[inline]
    fn set_expiry(&mut self, ttl: Ttl, renew: bool) {
        let current = || self.timers.expiry(self.slot);
        let expiry = match (&self.schema.elements, &mut *self.value) {
            (_, None) => None,
            (Some(elements), Some(value)) => Some(elements.first_expiry(value, ttl.end())),
            (None, Some(_)) if renew => Some(ttl.end()),
            (None, Some(_)) => current().or(Some(ttl.end())),
        };
        if expiry != current() {
            self.timers.set_expiry(self.slot, expiry);
        }
    }
}

impl<K: fmt::Debug, V: fmt::Debug> fmt::Debug for KeyState<'_, K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyState").field("key", self.key).field("state", self.value).finish()
    }
}
