//! Keyed state: an entry for each key, which a snapshot captures without stopping the task.
//!
//! Each entry carries the number of the last snapshot that saved it, and a barrier only raises the
//! table's number. Invariant: an entry with an older number is encoded before anything changes it
//! or its timers, and a new entry gets the current number. So the snapshot is the table exactly as
//! it was at the barrier, however long the sweep takes.

mod capture;
mod restore;
mod shards;

use std::hash::{BuildHasher, Hash};
use std::task::Poll;

use capture::Capture;
use foldhash::fast::RandomState;
use hashbrown::hash_table::OccupiedEntry;
use postroom_mailbox::Timestamp;
use shards::Shards;

use super::encoding::shape_of;
use super::timers::{Due, Slot, Timers};
use super::{
    Key, KeySelector, KeyState, RestoreContext, Schema, SnapshotContext, StateError, TimeDomain,
    Timer,
};
use crate::checkpoint::format::StateKind;

/// What tells one key's entries apart: nothing, or the last millisecond of a window.
pub(crate) trait Namespace: Copy + Eq + Hash + 'static {
    const KIND: StateKind;
    const STATE_NAME: &str;

    fn to_stored(self) -> Option<i64>;
    fn from_stored(window: Option<i64>) -> Option<Self>;
}

impl Namespace for () {
    const KIND: StateKind = StateKind::Keyed;
    const STATE_NAME: &str = "postroom.keyed";

    fn to_stored(self) -> Option<i64> {
        None
    }

    fn from_stored(window: Option<i64>) -> Option<Self> {
        window.is_none().then_some(())
    }
}

impl Namespace for Timestamp {
    const KIND: StateKind = StateKind::Windowed;
    const STATE_NAME: &str = "postroom.windows";

    fn to_stored(self) -> Option<i64> {
        Some(self.as_millis())
    }

    fn from_stored(window: Option<i64>) -> Option<Self> {
        window.map(Self::from_millis)
    }
}

/// A table as the runtime sees it, whatever its types.
pub trait AnyTable {
    /// Fixes the content of the snapshot, at a cost that does not depend on the table's size.
    fn begin_snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), StateError>;

    /// Encodes a short slice of the table. Ready when all of it has been written to `cx`.
    fn sweep(&mut self, cx: &mut SnapshotContext<'_>) -> Poll<Result<(), StateError>>;

    fn abort_snapshot(&mut self);

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), StateError>;
}

/// Exists only while it has a value or a timer.
struct Entry<K, N, V> {
    key: K,
    namespace: N,
    value: Option<V>,
    stamp: u32,
    timers: Option<Slot>,
}

pub(crate) struct Table<K, N, V> {
    shards: Shards<Entry<K, N, V>>,
    hasher: RandomState,
    ledger: Ledger<V>,
}

/// What a table keeps beside its entries, apart so that both can be borrowed at once.
struct Ledger<V> {
    len: usize,
    stamp: u32,
    timers: Timers,
    capture: Option<Box<Capture>>,
    schema: Schema<V>,
}

impl<K: Key, N: Namespace, V: 'static> Table<K, N, V> {
    pub(crate) fn new(schema: Schema<V>) -> Self {
        let ledger = Ledger { len: 0, stamp: 0, timers: Timers::default(), capture: None, schema };
        Self { shards: Shards::new(), hasher: RandomState::default(), ledger }
    }

    pub(crate) fn get(&self, key: &K, namespace: N) -> Option<&V> {
        let hash = self.hasher.hash_one((key, namespace));
        let same = |entry: &Entry<K, N, V>| entry.namespace == namespace && entry.key == *key;
        self.shards.of(hash).find(hash, same)?.value.as_ref()
    }

    /// Hands `record` to `visit` with the state of its key, found by one look-up.
    #[inline(always)]
    pub(crate) fn access<T, S: KeySelector<T, Key = K>, R>(
        &mut self,
        record: T,
        selector: &S,
        namespace: N,
        visit: impl FnOnce(T, &mut KeyState<'_, K, V>) -> R,
    ) -> R {
        let key = selector.key(&record);
        let hash = self.hasher.hash_one((&*key, namespace));
        let same =
            |entry: &Entry<K, N, V>| entry.namespace == namespace && S::borrow(&entry.key) == &*key;
        let entry = match self.shards.of_mut(hash).find_entry(hash, same) {
            Ok(entry) => {
                drop(key);
                entry
            }
            Err(_) => {
                let entry = self.ledger.new_entry(key.into_owned(), namespace);
                insert(&mut self.shards, &self.hasher, self.ledger.len, hash, entry)
            }
        };
        self.ledger.visit(entry, hash, |state| visit(record, state))
    }

    /// The next timer to [`fire`](Self::fire) among those at or before `limit`.
    #[inline]
    pub(crate) fn next_due(&mut self, domain: TimeDomain, limit: Timestamp) -> Option<Due> {
        self.ledger.timers.next_due(domain, limit)
    }

    /// Removes a due timer, and hands it to `visit` with the state of its key.
    #[inline]
    pub(crate) fn fire<R>(
        &mut self,
        due: Due,
        visit: impl FnOnce(Timer, N, &mut KeyState<'_, K, V>) -> R,
    ) -> R {
        let hash = self.ledger.timers.hash_of(due.slot);
        let owner = self.shards.of_mut(hash).find_entry(hash, |it| it.timers == Some(due.slot));
        let Ok(entry) = owner else { unreachable!("{due:?} belongs to no entry") };
        let namespace = entry.get().namespace;
        self.ledger.visit(entry, hash, |state| {
            state.delete_timer(due.timer);
            visit(due.timer, namespace, state)
        })
    }

    /// No timer of the domain is due before this.
    #[inline]
    pub(crate) fn earliest_timer(&self, domain: TimeDomain) -> Option<Timestamp> {
        self.ledger.timers.earliest(domain)
    }

    /// Whether the owner has timers to see to. The table says so itself when the earliest
    /// processing time becomes earlier.
    #[inline(always)]
    pub(crate) fn needs_attention(&self) -> bool {
        self.ledger.timers.need_attention
    }

    #[inline]
    pub(crate) fn set_needs_attention(&mut self, needs: bool) {
        self.ledger.timers.need_attention = needs;
    }
}

#[inline(never)]
fn insert<'a, K: Key, N: Namespace, V>(
    shards: &'a mut Shards<Entry<K, N, V>>,
    hasher: &RandomState,
    len: usize,
    hash: u64,
    entry: Entry<K, N, V>,
) -> OccupiedEntry<'a, Entry<K, N, V>> {
    let rehash = |entry: &Entry<K, N, V>| hasher.hash_one((&entry.key, entry.namespace));
    shards.grow_for(len, rehash);
    shards.of_mut(hash).insert_unique(hash, entry, rehash)
}

impl<V: 'static> Ledger<V> {
    #[inline]
    fn new_entry<K, N>(&mut self, key: K, namespace: N) -> Entry<K, N, V> {
        self.len += 1;
        Entry { key, namespace, value: None, stamp: self.stamp, timers: None }
    }

    /// The one way to change an entry.
    #[inline(always)]
    fn visit<K: Key, N: Namespace, R>(
        &mut self,
        mut found: OccupiedEntry<'_, Entry<K, N, V>>,
        hash: u64,
        visit: impl FnOnce(&mut KeyState<'_, K, V>) -> R,
    ) -> R {
        let entry = found.get_mut();
        if entry.stamp != self.stamp {
            self.save_before_change(entry);
        }
        let Entry { key, value, timers: slot, .. } = entry;
        let result = visit(&mut KeyState { key, value, slot, hash, timers: &mut self.timers });
        slot.take_if(|slot| self.timers.free_if_empty(*slot));
        if value.is_none() && slot.is_none() {
            found.remove();
            self.len -= 1;
        }
        result
    }

    #[cold]
    #[inline(never)]
    fn save_before_change<K: Key, N: Namespace>(&mut self, entry: &mut Entry<K, N, V>) {
        entry.stamp = self.stamp;
        // With no capture, the stamp is only left over from a snapshot that was aborted.
        if let Some(capture) = &mut self.capture {
            capture.save(entry, &self.timers, &self.schema);
        }
    }
}

impl<K: Key, N: Namespace, V: 'static> AnyTable for Table<K, N, V> {
    fn begin_snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), StateError> {
        let ledger = &mut self.ledger;
        assert!(ledger.capture.is_none(), "a table takes one snapshot at a time");
        let state =
            cx.declare(ledger.schema.describe(N::STATE_NAME, N::KIND, Some(shape_of::<K>())))?;
        ledger.stamp = ledger.stamp.checked_add(1).unwrap_or_else(|| {
            // An entry that aborted snapshots passed over could hold a number about to be reused.
            self.shards.iter_mut().for_each(|entry| entry.stamp = 0);
            1
        });
        ledger.capture = Some(Box::new(Capture::new(state, ledger.len, cx.key_groups())));
        Ok(())
    }

    fn sweep(&mut self, cx: &mut SnapshotContext<'_>) -> Poll<Result<(), StateError>> {
        let Ledger { stamp, timers, capture, schema, .. } = &mut self.ledger;
        let Some(active) = capture else { return Poll::Ready(Ok(())) };
        active.sweep(&mut self.shards, *stamp, timers, schema);
        let written = std::task::ready!(active.write_out(cx));
        *capture = None;
        Poll::Ready(written.map_err(|problem| StateError::new(N::STATE_NAME, problem)))
    }

    fn abort_snapshot(&mut self) {
        self.ledger.capture = None;
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), StateError> {
        let Some(saved) = cx.claim(N::STATE_NAME) else { return Ok(()) };
        self.load(saved, cx).map_err(|problem| StateError::new(N::STATE_NAME, problem))
    }
}
