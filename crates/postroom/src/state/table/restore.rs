//! Fills a table from a snapshot, checking that each key still is what it was.

use super::expiry::TIME_TO_LIVE;
use super::{Namespace, RUN, Table};
use crate::checkpoint::format::{Block, Entry, StateInfo, StoredTimer};
use crate::state::{
    EntryDecoder, Itself, Key, Problem, RestoreContext, Slot, StateError, check_kind,
};

impl<K: Key, N: Namespace, V: 'static> Table<K, N, V> {
    pub(crate) fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), StateError> {
        self.time_to_live = cx.load_alike(TIME_TO_LIVE)?;
        self.watermarks = cx.key_group_watermarks.take();
        self.update_guard();
        let saved: Vec<_> = cx.claim(N::STATE_NAME).into_iter().map(|(_, state)| state).collect();
        self.load(&saved, cx).map_err(|problem| StateError::new(N::STATE_NAME, problem))
    }

    /// Takes this task's key groups from what each task saved.
    fn load(&mut self, saved: &[&StateInfo], cx: &RestoreContext<'_>) -> Result<(), Problem> {
        let (groups, owned) = (cx.key_groups(), cx.share().key_groups(cx.key_groups()));
        // A block of no valid group is everyone's, so that its damage is noticed.
        let is_own =
            |block: &Block| block.key_group.is_none_or(|it| owned.contains(&it) || it >= groups);
        for saved in saved {
            check_kind(saved, N::KIND)?;
            let mut decoder = EntryDecoder::<K, V>::new(saved, &self.content.schema)?;
            let (mut entries, mut batch) = (cx.entries(saved, is_own), Vec::with_capacity(RUN));
            let mut add = |entry: Entry<'_>| {
                let (key, value) = decoder.decode(&entry)?;
                let namespace = N::from_stored(entry.window).expect("its window was checked");
                batch.push(Decoded { key, namespace, value, timers: entry.timers.into_owned() });
                if batch.len() == RUN { self.insert_all(&mut batch) } else { Ok(()) }
            };
            while entries.next_block(&mut add).transpose()?.is_some() {}
            self.insert_all(&mut batch)?;
        }
        self.remember_saved_keys(saved, cx)
    }

    fn insert_all(&mut self, batch: &mut Vec<Decoded<K, N, V>>) -> Result<(), Problem> {
        // Only for the buckets that it fetches, since every key is new.
        let mut slots = [Slot::FIRST; RUN];
        self.guess_all(
            &Itself,
            batch.iter().zip(&mut slots).map(|(it, slot)| (&it.key, it.namespace, slot)),
        );
        batch.drain(..).try_for_each(|Decoded { key, namespace, value, timers }| {
            self.access(key, &Itself, namespace, |_, state| {
                if state.value.is_some() || state.timers.has_any(state.slot) {
                    return Err(Problem::KeysCollide);
                }
                *state.value = value;
                timers.into_iter().for_each(|timer| state.timers.restore(state.slot, timer));
                Ok(())
            })
        })
    }
}

struct Decoded<K, N, V> {
    key: K,
    namespace: N,
    value: Option<V>,
    timers: Vec<StoredTimer>,
}
