//! Which elements of a large collection the last complete checkpoint lacks.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::element::Element;
use crate::checkpoint::CheckpointId;
use crate::state::elements::Round;

/// Stands for the snapshot of a change that is in none yet.
const UNSAVED: CheckpointId = CheckpointId::new(u64::MAX);

static SERIALS: AtomicU64 = AtomicU64::new(1);

/// A change is kept, with the last snapshot that it went into, until that is known to be complete.
pub(super) struct ChangedKeys<K> {
    /// Tells it from every other collection that its key may have saved.
    serial: u64,
    /// All of it has changed.
    whole: Option<CheckpointId>,
    pub(super) keys: BTreeMap<K, CheckpointId>,
    /// The bytes of the saved elements that have changed since the last snapshot.
    pub(super) replaced: u64,
}

impl<K> Default for ChangedKeys<K> {
    fn default() -> Self {
        Self { serial: 0, whole: Some(UNSAVED), keys: BTreeMap::new(), replaced: 0 }
    }
}

impl<K: Ord + Clone> ChangedKeys<K> {
    /// Notes a change to a collection of `len` elements.
    #[inline]
    pub(super) fn note<V>(&mut self, Element { key, size, .. }: &Element<K, V>, len: usize) {
        if self.keys.len() > len / 2 {
            *self = Self::default();
        } else if self.whole != Some(UNSAVED) {
            let is_first = self.keys.insert(key.clone(), UNSAVED) != Some(UNSAVED);
            self.replaced += if is_first { size.load(Relaxed).into() } else { 0 };
        }
    }

    /// Returns whether its [`keys`](Self::keys) are all that a snapshot needs.
    pub(super) fn begin_save(&mut self, Round { id, base }: Round, serial: u64) -> bool {
        self.keys
            .retain(|_, saved_in| Some(std::mem::replace(saved_in, id.unwrap_or(UNSAVED))) > base);
        self.whole.take_if(|saved_in| Some(*saved_in) <= base);
        base.is_some() && self.whole.is_none() && self.serial == serial
    }

    pub(super) fn mark_saved(&mut self) -> u64 {
        *self = Self {
            serial: SERIALS.fetch_add(1, Relaxed),
            whole: None,
            keys: BTreeMap::new(),
            replaced: 0,
        };
        self.serial
    }

    /// Notes that all of it is saved, and returns its new serial.
    pub(super) fn save_whole(&mut self, round: Round) -> u64 {
        let (serial, whole) = (SERIALS.fetch_add(1, Relaxed), Some(round.id.unwrap_or(UNSAVED)));
        *self = Self { serial, whole, keys: BTreeMap::new(), replaced: 0 };
        serial
    }
}
