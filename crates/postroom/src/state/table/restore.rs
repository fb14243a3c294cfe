//! Fills a table from a snapshot, checking that each key still is what it was.

use super::expiry::TIME_TO_LIVE;
use super::{Namespace, RUN, Table};
use crate::checkpoint::format::{Block, StateInfo, StoredTimer};
use crate::state::{
    EntryDecoder, Itself, Key, Problem, RestoreContext, Slot, StateError, check_kind,
    checked_entries,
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
            |block: &&Block| block.key_group.is_none_or(|it| owned.contains(&it) || it >= groups);
        let blocks: Vec<Vec<_>> =
            saved.iter().map(|it| it.blocks.iter().filter(is_own).collect()).collect();
        let entries =
            blocks.iter().try_fold(0, |sum, it| Ok(count(it, cx)?.saturating_add(sum)))?;
        self.index.reserve(usize::try_from(entries).unwrap_or(0));
        saved
            .iter()
            .zip(&blocks)
            .try_for_each(|(saved, blocks)| self.load_blocks(saved, blocks, cx))?;
        self.remember_saved_keys(saved, cx)
    }

    fn load_blocks(
        &mut self,
        saved: &StateInfo,
        blocks: &[&Block],
        cx: &RestoreContext<'_>,
    ) -> Result<(), Problem> {
        check_kind(saved, N::KIND)?;
        let mut decoder = EntryDecoder::<K, V>::new(saved, &self.content.schema)?;
        let mut batch = Vec::with_capacity(RUN);
        for block in blocks {
            let bytes = cx.read(block)?;
            for entry in checked_entries(&bytes, block, N::KIND, cx.key_groups(), cx.file(block)) {
                let entry = entry.map_err(|error| Problem::Read(error.into()))?;
                let (key, value) = decoder.decode(&entry)?;
                let namespace = N::from_stored(entry.window).expect("its window was checked");
                batch.push(Decoded { key, namespace, value, timers: entry.timers.into_owned() });
                if batch.len() == RUN {
                    self.insert_all(&mut batch)?;
                }
            }
        }
        self.insert_all(&mut batch)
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

/// The counts are only claims, but there cannot be more entries than bytes that really exist.
fn count(blocks: &[&Block], cx: &RestoreContext<'_>) -> Result<u64, Problem> {
    let Some(last) = blocks.iter().max_by_key(|block| block.offset) else { return Ok(0) };
    let bytes = cx.read(last)?.len() as u64;
    let most = if bytes > 0 { last.offset.saturating_add(bytes) / 4 } else { 0 };
    Ok(blocks.iter().fold(0, |sum, block| block.entries.saturating_add(sum)).min(most))
}

struct Decoded<K, N, V> {
    key: K,
    namespace: N,
    value: Option<V>,
    timers: Vec<StoredTimer>,
}
