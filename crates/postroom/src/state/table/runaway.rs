//! Keeps timers that always set the next from firing for ever.
//!
//! None is ever dropped instead: one that seems only to tick may be waiting for a deadline.

use super::Table;
use crate::state::timers::Due;
use crate::state::{Key, Namespace, TimeDomain};

const MOST_FOR_A_KEY: u32 = 1 << 16;
/// Many keys take turns, so it would be long before any one of them had reached its limit.
const MOST_IN_ALL: u64 = 1 << 24;
const MORE_FOR_EACH_KEY: u64 = 1 << 10;

#[derive(Debug, thiserror::Error)]
#[error(
    "its timers keep setting more that are due at once, so their firing would never end; set the next \
     for a later time, and only while the key has work left or `Context::watermark` is below \
     `Timestamp::MAX`{}",
    if *.0 == TimeDomain::Processing { ", or choose `timers_at_end(TimersAtEnd::Fire)` or `Drop`" } else { "" }
)]
pub(crate) struct Endless(TimeDomain);

/// Counts the timers that have set another, in a firing that time will not bring to an end.
#[derive(Debug, Default)]
pub(crate) struct Runaway {
    by_slot: Vec<u32>,
    in_all: u64,
    /// The most keys that there have been.
    keys: usize,
    /// How many timers there were before the current one fired.
    timers: usize,
}

impl Runaway {
    #[inline(never)]
    pub(crate) fn before<K: Key, N: Namespace, V: 'static>(&mut self, table: &Table<K, N, V>) {
        self.timers = table.timers();
    }

    #[inline(never)]
    pub(crate) fn after<K: Key, N: Namespace, V: 'static>(
        &mut self,
        table: &Table<K, N, V>,
        Due { timer, slot }: Due,
    ) -> Result<(), Endless> {
        if table.timers() < self.timers {
            return Ok(());
        }
        self.by_slot.resize(self.by_slot.len().max(slot.index() + 1), 0);
        // Keys that come from the disk take turns in a few slots.
        self.by_slot[slot.index()] +=
            u32::from(table.spill.as_ref().is_none_or(|it| it.records == 0));
        self.in_all += 1;
        self.keys = self.keys.max(table.counts().entries).max(table.content.entries.len());
        let most = MOST_IN_ALL + MORE_FOR_EACH_KEY * self.keys as u64;
        match self.by_slot[slot.index()] < MOST_FOR_A_KEY && self.in_all < most {
            true => Ok(()),
            false => Err(Endless(timer.domain())),
        }
    }
}

impl<K: Key, N: Namespace, V: 'static> Table<K, N, V> {
    fn timers(&self) -> usize {
        let counts = self.counts();
        counts.event_timers + counts.processing_timers
    }
}
