//! Fills a table from a snapshot, checking that each key still is what it was.

use super::{Namespace, Table};
use crate::checkpoint::FormatError;
use crate::checkpoint::format::{Entry, StateInfo};
use crate::state::context::check_kind;
use crate::state::encoding::{decode_key, encode_key, key_group, shape_of};
use crate::state::error::Problem;
use crate::state::{Itself, Key, RestoreContext};

impl<K: Key, N: Namespace, V: 'static> Table<K, N, V> {
    pub(super) fn load(
        &mut self,
        saved: &StateInfo,
        cx: &mut RestoreContext<'_>,
    ) -> Result<(), Problem> {
        check_kind(saved, N::KIND)?;
        let (saved_type, found) = (saved.key_type.clone().unwrap_or_default(), shape_of::<K>());
        if saved_type != found {
            return Err(Problem::LayoutChanged { what: "keys of type", saved: saved_type, found });
        }
        let decode = self.content.schema.decoder(saved)?;
        let mut scratch = Vec::new();
        for block in &saved.blocks {
            let bytes = cx.read(block)?;
            let damaged =
                |problem: &str| Problem::Read(FormatError::damaged(cx.file(), problem).into());
            for entry in Entry::read_all(&bytes, block.entries) {
                let entry = entry.map_err(|error| damaged(&error.to_string()))?;
                if Some(key_group(entry.key, cx.key_groups())) != block.key_group {
                    return Err(damaged("a key is in another key group's block"));
                }
                let key = same_key::<K>(entry.key, &mut scratch)?;
                let namespace =
                    N::from_stored(entry.window).ok_or_else(|| damaged("a window is amiss"))?;
                let value = entry.value.map(&decode).transpose().map_err(Problem::Decode)?;
                self.access(key, &Itself, namespace, |_, state| {
                    if state.value.is_some() || state.timers.has_any(state.slot) {
                        return Err(Problem::KeysCollide);
                    }
                    *state.value = value;
                    entry.timers.iter().try_for_each(|timer| {
                        state.timers.restore(state.slot, *timer).map_err(damaged)
                    })
                })?;
            }
        }
        Ok(())
    }
}

/// Decodes a key, unless it would now be encoded, and so be routed, differently.
fn same_key<K: Key>(bytes: &[u8], scratch: &mut Vec<u8>) -> Result<K, Problem> {
    let key = decode_key(bytes).map_err(|error| Problem::Decode(error.into()))?;
    scratch.clear();
    match encode_key(&key, scratch) {
        Ok(()) if scratch == bytes => Ok(key),
        _ => Err(Problem::KeyChanged),
    }
}
