//! The timers of one key, each with the number that orders it among timers due together.

use std::collections::BTreeMap;
use std::ops::Bound;

use postroom_mailbox::Timestamp;
use smallvec::SmallVec;

use super::{TimeDomain, Timer};

/// More timers than this are kept in a tree, so that a key with very many stays quick.
const FEW: usize = 16;

/// A timer and its order in 24 bytes, so that a key's whole slot fits in 64.
#[derive(Debug, Clone, Copy)]
pub(super) struct Packed {
    time: Timestamp,
    tag: u64,
    order_and_domain: u64,
}

impl Packed {
    #[inline]
    fn new(timer: Timer, order: u64) -> Self {
        Self {
            time: timer.time,
            tag: timer.tag,
            order_and_domain: order << 1 | timer.domain as u64,
        }
    }

    #[inline]
    fn unpack(&self) -> (Timer, u64) {
        let is_event = self.order_and_domain & 1 == TimeDomain::Event as u64;
        let domain = if is_event { TimeDomain::Event } else { TimeDomain::Processing };
        (Timer { domain, time: self.time, tag: self.tag }, self.order_and_domain >> 1)
    }
}

#[derive(Debug)]
pub(super) enum TimerSet {
    Few(SmallVec<[Packed; 1]>),
    Many(BTreeMap<Timer, u64>),
}

impl TimerSet {
    pub(super) fn new() -> Self {
        Self::Few(SmallVec::new())
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        match self {
            Self::Few(few) => few.is_empty(),
            Self::Many(many) => many.is_empty(),
        }
    }

    #[inline]
    pub(super) fn order_of(&self, timer: Timer) -> Option<u64> {
        match self {
            Self::Few(few) => {
                few.iter().map(Packed::unpack).find(|it| it.0 == timer).map(|it| it.1)
            }
            Self::Many(many) => many.get(&timer).copied(),
        }
    }

    /// The timer must not be in the set.
    #[inline]
    pub(super) fn insert(&mut self, timer: Timer, order: u64) {
        match self {
            Self::Few(few) if few.len() < FEW => few.push(Packed::new(timer, order)),
            _ => self.insert_among_many(timer, order),
        }
    }

    #[cold]
    fn insert_among_many(&mut self, timer: Timer, order: u64) {
        match self {
            Self::Few(few) => {
                *self =
                    Self::Many(few.iter().map(Packed::unpack).chain([(timer, order)]).collect());
            }
            Self::Many(many) => _ = many.insert(timer, order),
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, timer: Timer) {
        match self {
            Self::Few(few) => {
                if let Some(place) = few.iter().position(|it| it.unpack().0 == timer) {
                    few.swap_remove(place);
                }
            }
            Self::Many(many) => _ = many.remove(&timer),
        }
    }

    pub(super) fn for_each(&self, mut visit: impl FnMut(Timer, u64)) {
        match self {
            Self::Few(few) => few.iter().map(Packed::unpack).for_each(|it| visit(it.0, it.1)),
            Self::Many(many) => many.iter().for_each(|(timer, order)| visit(*timer, *order)),
        }
    }

    /// Visits the timers of `domain` at `time`, and returns the time of the next one after them.
    #[inline]
    pub(super) fn visit_at(
        &self,
        domain: TimeDomain,
        time: Timestamp,
        mut visit: impl FnMut(Timer, u64),
    ) -> Option<Timestamp> {
        match self {
            Self::Few(few) => {
                let timers = few.iter().map(Packed::unpack).filter(|it| it.0.domain == domain);
                timers.clone().filter(|it| it.0.time == time).for_each(|it| visit(it.0, it.1));
                timers.map(|it| it.0.time).filter(|later| *later > time).min()
            }
            Self::Many(many) => {
                let [first, last] = [0, u64::MAX].map(|tag| Timer { domain, time, tag });
                many.range(first..=last).for_each(|(timer, order)| visit(*timer, *order));
                let (next, _) = many.range((Bound::Excluded(last), Bound::Unbounded)).next()?;
                (next.domain == domain).then_some(next.time)
            }
        }
    }
}
