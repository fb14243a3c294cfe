//! Fills a table from a snapshot, checking that each key still is what it was.

use super::{Namespace, PREFETCH, Table};
use crate::checkpoint::format::{StateInfo, StoredTimer};
use crate::state::{
    EntryDecoder, Itself, Key, Problem, RestoreContext, check_kind, checked_entries,
};

impl<K: Key, N: Namespace, V: 'static> Table<K, N, V> {
    pub(super) fn load(
        &mut self,
        saved: &StateInfo,
        cx: &mut RestoreContext<'_>,
    ) -> Result<(), Problem> {
        check_kind(saved, N::KIND)?;
        let mut decoder = EntryDecoder::<K, V>::new(saved, &self.content.schema)?;
        self.reserve(saved, cx)?;
        let mut batch = Vec::with_capacity(PREFETCH);
        for block in &saved.blocks {
            let bytes = cx.read(block)?;
            for entry in checked_entries(&bytes, block, N::KIND, cx.key_groups(), cx.file()) {
                let entry = entry.map_err(|error| Problem::Read(error.into()))?;
                let (key, value) = decoder.decode(&entry)?;
                let namespace = N::from_stored(entry.window).expect("its window was checked");
                batch.push(Decoded { key, namespace, value, timers: entry.timers.into_owned() });
                if batch.len() == PREFETCH {
                    self.insert_all(&mut batch)?;
                }
            }
        }
        self.insert_all(&mut batch)
    }

    fn reserve(&mut self, saved: &StateInfo, cx: &mut RestoreContext<'_>) -> Result<(), Problem> {
        let Some(last) = saved.blocks.iter().max_by_key(|block| block.offset) else {
            return Ok(());
        };
        // The counts are only claims, but there cannot be more entries than bytes that really exist.
        let bytes = cx.read(last)?.len() as u64;
        let most = if bytes > 0 { last.offset.saturating_add(bytes) / 4 } else { 0 };
        let claimed = saved.blocks.iter().fold(0, |sum, block| block.entries.saturating_add(sum));
        self.index.reserve(usize::try_from(claimed.min(most)).unwrap_or(0));
        Ok(())
    }

    fn insert_all(&mut self, batch: &mut Vec<Decoded<K, N, V>>) -> Result<(), Problem> {
        self.prefetch(&Itself, batch.iter().map(|entry| (&entry.key, entry.namespace)));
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
