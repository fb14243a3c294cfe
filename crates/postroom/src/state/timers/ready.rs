//! Timers whose time has come, in order of firing.
//!
//! They arrive in batches of bounded size, each sorted by itself, and are merged as they fire. So
//! however many are due together, no one step sorts them all.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use postroom_mailbox::Timestamp;

use super::set::{Id, Order};
use crate::state::slot::Slot;

/// A timer's order and tag, and its key.
type Timer = (Order, u64, Slot);

/// Timers of one time, with the next to fire last. The batch that fires first is the greatest.
#[derive(Debug, PartialEq, Eq)]
struct Batch {
    time: Timestamp,
    timers: Vec<Timer>,
}

impl Default for Batch {
    fn default() -> Self {
        Self { time: Timestamp::MIN, timers: Vec::new() }
    }
}

impl Ord for Batch {
    fn cmp(&self, other: &Self) -> Ordering {
        let key = |it: &Self| it.timers.last().map(|timer| Reverse((it.time, timer.0)));
        key(self).cmp(&key(other))
    }
}

impl PartialOrd for Batch {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Debug, Default)]
pub(super) struct Ready {
    /// Has the first timer, and is empty only if there is none.
    current: Batch,
    others: BinaryHeap<Batch>,
}

impl Ready {
    #[inline]
    pub(super) fn first(&self) -> Option<(Slot, Id, Order)> {
        self.current
            .timers
            .last()
            .map(|&(order, tag, slot)| (slot, (self.current.time, tag), order))
    }

    #[inline]
    pub(super) fn time(&self) -> Option<Timestamp> {
        self.first().map(|(_, (time, _), _)| time)
    }

    /// The key that will most likely fire this many timers after the first.
    #[inline]
    pub(super) fn upcoming(&self, ahead: usize) -> Option<Slot> {
        self.current.timers.iter().nth_back(ahead).map(|(.., slot)| *slot)
    }

    #[inline]
    pub(super) fn pop(&mut self) {
        self.current.timers.pop();
        if !self.others.is_empty() {
            self.choose_current();
        }
    }

    /// Adds the timers that `fill` gives, in any order.
    #[inline]
    pub(super) fn add(&mut self, time: Timestamp, fill: impl FnOnce(&mut Vec<Timer>)) {
        if !self.current.timers.is_empty() {
            self.others.push(std::mem::take(&mut self.current));
        }
        self.current.time = time;
        fill(&mut self.current.timers);
        self.current.timers.sort_unstable_by_key(|(order, ..)| Reverse(*order));
        self.choose_current();
    }

    #[inline(never)]
    fn choose_current(&mut self) {
        if self.current.timers.is_empty() {
            self.others.pop().into_iter().for_each(|next| self.current = next);
        } else if let Some(mut next) = self.others.peek_mut().filter(|next| **next > self.current) {
            std::mem::swap(&mut *next, &mut self.current);
        }
    }
}
