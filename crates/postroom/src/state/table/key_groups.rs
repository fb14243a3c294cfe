//! What a table must know because other tasks have, or had, a share of its keys.

use std::ops::Range;
use std::sync::Arc;

use postroom_mailbox::{BoxError, Timestamp};

use super::{Table, entry_at};
use crate::checkpoint::format::StateInfo;
use crate::state::encoding::{describe, encode_key, key_group};
use crate::state::watch::Keys;
use crate::state::{Key, KeySelector, Namespace, Problem, RestoreContext, Slot};

/// See [`Pipeline::check_keys`](crate::Pipeline::check_keys).
pub(crate) type KeyGuard = Arc<dyn Fn(&[u8]) -> Result<(), BoxError> + Send + Sync>;

/// Checks each new key of a table that is one of several.
#[derive(Default)]
pub(super) struct KeyCheck {
    /// How many key groups there are, and which are this task's.
    owned: Option<(u16, Range<u16>)>,
    /// The keys that all tasks saved. An exchange's watch starts empty, and so cannot tell that a
    /// key has state in another task already, under other bytes.
    saved: Option<Keys>,
    guard: Option<KeyGuard>,
    scratch: Vec<u8>,
}

impl KeyCheck {
    fn check(&mut self, key: &impl Key) -> Result<(), Problem> {
        self.scratch.clear();
        encode_key(key, &mut self.scratch).map_err(|error| Problem::Encode(error.into()))?;
        self.check_scratch()
    }

    fn check_scratch(&self) -> Result<(), Problem> {
        self.saved.iter().try_for_each(|saved| saved.check(&self.scratch))?;
        let refused = |cause| Problem::KeyRefused(describe(&self.scratch), cause);
        self.guard.iter().try_for_each(|guard| guard(&self.scratch)).map_err(refused)?;
        match &self.owned {
            Some((groups, owned)) if !owned.contains(&key_group(&self.scratch, *groups)) => {
                Err(Problem::KeyMisrouted)
            }
            _ => Ok(()),
        }
    }
}

impl<K: Key, N: Namespace, V: 'static> Table<K, N, V> {
    /// Has it refuse the keys of other tasks from now on.
    pub(crate) fn set_owned(&mut self, groups: u16, owned: Range<u16>) {
        self.key_check.get_or_insert_default().owned = Some((groups, owned));
    }

    pub(crate) fn set_guard(&mut self, guard: &KeyGuard) {
        self.key_check.get_or_insert_default().guard = Some(Arc::clone(guard));
    }

    /// Does nothing unless a key could be parted from its state.
    pub(super) fn remember_saved_keys(
        &mut self,
        saved: &[&StateInfo],
        cx: &RestoreContext<'_>,
    ) -> Result<(), Problem> {
        let is_shared = cx.share().count() > 1 && saved.iter().any(|it| !it.is_empty());
        let Some(mut keys) = is_shared.then(Keys::of::<K>).flatten() else { return Ok(()) };
        for mut entries in saved.iter().map(|state| cx.entries(state, |_| true)) {
            while !keys.is_full()
                && entries.next_block(|it| keys.add(it.key).map(drop)).transpose()?.is_some()
            {
            }
        }
        self.key_check.get_or_insert_default().saved = Some(keys);
        Ok(())
    }

    #[cold]
    #[inline(never)]
    pub(super) fn check_new_key(&mut self, slot: Slot) {
        if let Some(check) = &mut self.key_check
            && let Err(problem) = check.check(&entry_at(&mut self.content.entries, slot).key)
        {
            self.fail(problem);
        }
    }

    /// Whether some keys may have a [watermark of their own](crate::state::KeyGroupWatermarks).
    #[inline(always)]
    pub(crate) fn has_key_watermarks(&self) -> bool {
        self.watermarks.is_some()
    }

    /// The watermark that a record sees: the operator's, or its key group's if that is higher.
    #[inline(always)]
    pub(crate) fn watermark_of<T>(
        &mut self,
        record: &T,
        selector: &impl KeySelector<T, Key = K>,
        watermark: Timestamp,
    ) -> Timestamp {
        if self.watermarks.is_none() {
            return watermark;
        }
        std::hint::cold_path();
        self.watermark_of_key(&selector.key(record).into_owned(), watermark)
    }

    #[inline(never)]
    fn watermark_of_key(&mut self, key: &K, watermark: Timestamp) -> Timestamp {
        self.watermarks.take_if(|it| it.is_passed_by(watermark));
        self.update_access();
        self.watermarks.as_mut().map_or(watermark, |it| it.of(key).max(watermark))
    }

    /// Like [`watermark_of`](Self::watermark_of), for the key in a slot.
    pub(crate) fn watermark_at(&mut self, slot: Slot, watermark: Timestamp) -> Timestamp {
        let key = &entry_at(&mut self.content.entries, slot).key;
        self.watermarks.as_mut().map_or(watermark, |it| it.of(key).max(watermark))
    }
}
