//! The timers of each key in one domain. Most keys have at most one, which is kept inline.

use std::collections::BTreeMap;
use std::ops::Bound;

use foldhash::fast::RandomState;
use hashbrown::HashMap;
use postroom_mailbox::Timestamp;
use smallvec::SmallVec;

use crate::state::cache;
use crate::state::slot::Slot;

/// More timers than this are kept in a tree, so that a key with very many stays quick.
const FEW: usize = 16;

/// A timer's time and tag.
pub(super) type Id = (Timestamp, u64);

/// Timers that are due together fire by this number, which counts from 1 as they are set.
pub(super) type Order = u64;

const LEAD_BITS: u32 = 16;
const NOT_QUEUED: u64 = (1 << LEAD_BITS) - 1;
const NONE: Order = 0;
const SEVERAL: Order = Order::MAX >> LEAD_BITS;

/// One untagged timer, and the time at which its key is queued. It is packed into 16 bytes because
/// cache misses are the main cost of timers.
#[derive(Debug, Clone, Copy)]
struct Inline {
    time: Timestamp,
    /// The high bits are the timer's order, `NONE` or `SEVERAL`. The low `LEAD_BITS` are the lead:
    /// how many milliseconds before `time` the key is queued, or `NOT_QUEUED`.
    order_and_lead: u64,
}

impl Inline {
    const EMPTY: Self = Self { time: Timestamp::MIN, order_and_lead: NOT_QUEUED };

    #[inline]
    fn order(self) -> Order {
        self.order_and_lead >> LEAD_BITS
    }

    #[inline]
    fn set_order(&mut self, order: Order) {
        self.order_and_lead = order << LEAD_BITS | self.order_and_lead & NOT_QUEUED;
    }

    #[inline]
    fn queued(self) -> Option<Timestamp> {
        let lead = self.order_and_lead & NOT_QUEUED;
        (lead != NOT_QUEUED).then(|| Timestamp::from_millis(self.time.as_millis() - lead as i64))
    }

    #[inline]
    fn set_lead(&mut self, lead: u64) {
        self.order_and_lead = self.order_and_lead & !NOT_QUEUED | lead.min(NOT_QUEUED);
    }
}

/// The timers of a key that do not fit inline.
#[derive(Debug)]
enum Several {
    Few(SmallVec<[(Id, Order); 3]>),
    Many(BTreeMap<Id, Order>),
}

#[derive(Debug, Default)]
pub(super) struct Sets {
    /// Indexed by slot, up to the highest slot that has had a timer.
    inline: Vec<Inline>,
    several: HashMap<Slot, Several, RandomState>,
    len: usize,
}

impl Sets {
    /// The number of timers of all keys.
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn truncate(&mut self, slots: usize) {
        self.inline.truncate(slots);
        self.inline.shrink_to_fit();
        self.several.shrink_to_fit();
    }

    #[inline]
    fn key(&self, slot: Slot) -> Inline {
        self.inline.get(slot.index()).copied().unwrap_or(Inline::EMPTY)
    }

    #[inline]
    pub(super) fn has_any(&self, slot: Slot) -> bool {
        self.key(slot).order() != NONE
    }

    #[inline]
    pub(super) fn touch(&self, slot: Slot) {
        cache::touch(&self.inline, slot.index());
    }

    /// The time of the key's valid queue entry.
    #[inline]
    pub(super) fn queued(&self, slot: Slot) -> Option<Timestamp> {
        self.key(slot).queued()
    }

    /// Records the time at which the key is queued, which must be the time of one of its timers.
    #[inline]
    pub(super) fn set_queued(&mut self, slot: Slot, time: Option<Timestamp>) {
        let key = &mut self.inline[slot.index()];
        key.time = time.unwrap_or(key.time);
        key.set_lead(if time.is_some() { 0 } else { NOT_QUEUED });
    }

    #[inline]
    pub(super) fn order_of(&self, slot: Slot, id: Id) -> Option<Order> {
        let key = self.key(slot);
        match key.order() {
            NONE => None,
            SEVERAL => match &self.several[&slot] {
                Several::Few(few) => few.iter().find(|it| it.0 == id).map(|it| it.1),
                Several::Many(many) => many.get(&id).copied(),
            },
            order => ((key.time, 0) == id).then_some(order),
        }
    }

    /// Adds a timer, unless it is there. Returns whether the key must now be queued at its time.
    #[inline]
    pub(super) fn insert(&mut self, slot: Slot, id @ (time, tag): Id, order: Order) -> bool {
        match self.inline.get_mut(slot.index()) {
            Some(key) if key.order() == NONE && tag == 0 && order < SEVERAL => {
                // If the lead does not fit in its bits, the key counts as not queued and is queued again.
                let queued = key.queued().filter(|queued| *queued <= time);
                key.set_lead(
                    queued.map_or(NOT_QUEUED, |it| time.as_millis().abs_diff(it.as_millis())),
                );
                key.set_order(order);
                key.time = time;
                self.len += 1;
                key.queued().is_none()
            }
            _ => self.insert_slowly(slot, id, order),
        }
    }

    #[inline(never)]
    fn insert_slowly(&mut self, slot: Slot, id: Id, order: Order) -> bool {
        if slot.index() >= self.inline.len() {
            self.inline.resize(slot.index() + 1, Inline::EMPTY);
            return self.insert(slot, id, order);
        }
        if self.order_of(slot, id).is_some() {
            return false;
        }
        let key = &mut self.inline[slot.index()];
        let first = Some(((key.time, 0), key.order())).filter(|first| first.1 != NONE);
        key.set_order(SEVERAL);
        let several =
            self.several.entry(slot).or_insert_with(|| Several::Few(first.into_iter().collect()));
        match several {
            Several::Few(few) if few.len() < FEW => few.push((id, order)),
            Several::Few(few) => {
                *several = Several::Many(few.drain(..).chain([(id, order)]).collect())
            }
            Several::Many(many) => _ = many.insert(id, order),
        }
        self.len += 1;
        key.queued().is_none_or(|queued| id.0 < queued)
    }

    #[inline]
    pub(super) fn remove(&mut self, slot: Slot, id: Id) {
        match self.inline.get_mut(slot.index()) {
            Some(key) if key.order() == SEVERAL => self.remove_from_several(slot, id),
            Some(key) if key.order() != NONE && (key.time, 0) == id => {
                key.set_order(NONE);
                self.len -= 1;
            }
            _ => {}
        }
    }

    #[inline(never)]
    fn remove_from_several(&mut self, slot: Slot, id: Id) {
        let (removed, left) = match self.several.get_mut(&slot) {
            Some(Several::Few(few)) => {
                let place = few.iter().position(|it| it.0 == id);
                (place.map(|place| few.swap_remove(place)).is_some(), few.len())
            }
            Some(Several::Many(many)) => (many.remove(&id).is_some(), many.len()),
            None => unreachable!("{slot:?} is marked as having several timers"),
        };
        self.len -= usize::from(removed);
        if left == 0 {
            self.several.remove(&slot);
            self.inline[slot.index()].set_order(NONE);
        }
    }

    #[inline]
    pub(super) fn for_each(&self, slot: Slot, mut visit: impl FnMut(Id, Order)) {
        let key = self.key(slot);
        match key.order() {
            NONE => {}
            SEVERAL => match &self.several[&slot] {
                Several::Few(few) => few.iter().for_each(|it| visit(it.0, it.1)),
                Several::Many(many) => many.iter().for_each(|it| visit(*it.0, *it.1)),
            },
            order => visit((key.time, 0), order),
        }
    }

    /// If the key is queued at `time`, visits the tag and order of each of its timers there. Returns
    /// the time at which it must then be queued again, if any.
    #[inline]
    pub(super) fn dequeue(
        &mut self,
        slot: Slot,
        time: Timestamp,
        mut visit: impl FnMut(u64, Order),
    ) -> Option<Timestamp> {
        let key = self.inline.get(slot.index()).filter(|key| key.queued() == Some(time))?;
        let next = match key.order() {
            NONE => None,
            SEVERAL => self.visit_several(slot, time, |(_, tag), order| visit(tag, order)),
            _ if key.time > time => Some(key.time),
            order => {
                visit(0, order);
                None
            }
        };
        self.set_queued(slot, next);
        next
    }

    /// Visits the key's timers at `time`, and returns the time of its next one after them.
    #[inline(never)]
    fn visit_several(
        &self,
        slot: Slot,
        time: Timestamp,
        mut visit: impl FnMut(Id, Order),
    ) -> Option<Timestamp> {
        if let Several::Many(many) = &self.several[&slot] {
            many.range((time, 0)..=(time, u64::MAX)).for_each(|it| visit(*it.0, *it.1));
            let mut later = many.range((Bound::Excluded((time, u64::MAX)), Bound::Unbounded));
            return later.next().map(|(id, _)| id.0);
        }
        let mut next = None;
        self.for_each(slot, |id, order| {
            if id.0 == time {
                visit(id, order);
            } else if id.0 > time && next.is_none_or(|next| id.0 < next) {
                next = Some(id.0);
            }
        });
        next
    }
}
