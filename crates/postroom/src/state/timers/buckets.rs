//! A priority queue with one bucket for each millisecond, so that adding to a time that is
//! already there costs one hash look-up. Once warm, it allocates at most once more: when the map
//! doubles to clear its tombstones. Reserving that room ahead would cost every queue the memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::fast::RandomState;
use hashbrown::HashMap;
use postroom_mailbox::Timestamp;
use smallvec::SmallVec;

use crate::state::slot::Slot;

/// How many emptied buckets are kept for their memory.
const SPARES: usize = 1024;

pub(super) type Bucket = SmallVec<[Slot; 4]>;

#[derive(Debug, Default)]
pub(super) struct Buckets {
    buckets: HashMap<Timestamp, Bucket, RandomState>,
    times: BinaryHeap<Reverse<Timestamp>>,
    spares: Vec<Bucket>,
    len: usize,
}

impl Buckets {
    /// The number of slots in all buckets.
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn earliest(&self) -> Option<Timestamp> {
        self.times.peek().map(|time| time.0)
    }

    /// Adds a slot. Returns whether the [earliest](Self::earliest) time has become earlier.
    #[inline(always)]
    pub(super) fn push(&mut self, time: Timestamp, slot: Slot) -> bool {
        self.len += 1;
        match self.buckets.get_mut(&time) {
            Some(bucket) => bucket.push(slot),
            None => return self.open(time, slot),
        }
        false
    }

    #[inline(never)]
    fn open(&mut self, time: Timestamp, slot: Slot) -> bool {
        let mut bucket = self.spares.pop().unwrap_or_default();
        bucket.push(slot);
        self.buckets.insert(time, bucket);
        self.times.push(Reverse(time));
        self.earliest() == Some(time)
    }

    /// Takes up to `most` slots out of the earliest bucket. Give them back to [`recycle`](Self::recycle).
    pub(super) fn pop(&mut self, most: usize) -> Option<(Timestamp, Bucket)> {
        let time = self.earliest()?;
        let bucket = self.buckets.get_mut(&time)?;
        let slots = if bucket.len() > most {
            let mut slots = self.spares.pop().unwrap_or_default();
            slots.extend(bucket.drain(bucket.len() - most..));
            slots
        } else {
            self.times.pop();
            self.buckets.remove(&time)?
        };
        self.len -= slots.len();
        Some((time, slots))
    }

    pub(super) fn recycle(&mut self, bucket: Bucket) {
        keep_spare(&mut self.spares, bucket);
    }

    pub(super) fn shrink(&mut self) {
        self.spares = Vec::new();
        self.buckets.values_mut().for_each(Bucket::shrink_to_fit);
        self.buckets.shrink_to_fit();
        self.times.shrink_to_fit();
    }

    /// Keeps each slot that `keep` accepts, once for each time.
    pub(super) fn retain(&mut self, mut keep: impl FnMut(Timestamp, Slot) -> bool) {
        self.len = 0;
        let emptied = self.buckets.extract_if(|time, bucket| {
            bucket.retain(|slot| keep(*time, *slot));
            bucket.sort_unstable();
            bucket.dedup();
            self.len += bucket.len();
            bucket.is_empty()
        });
        emptied.for_each(|(_, bucket)| keep_spare(&mut self.spares, bucket));
        self.times.retain(|time| self.buckets.contains_key(&time.0));
    }
}

fn keep_spare(spares: &mut Vec<Bucket>, mut bucket: Bucket) {
    if bucket.spilled() && spares.len() < SPARES {
        bucket.clear();
        spares.push(bucket);
    }
}
