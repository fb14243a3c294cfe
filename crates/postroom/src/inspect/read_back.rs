//! Reads a new table back as a restore would, and makes sure that no key is in it twice.
//!
//! A dump is in no order and its keys need not fit in memory, so they are compared a part at a time:
//! by key group, and if a group is still too large, in several passes that each take a range of hashes.

use std::hash::BuildHasher;
use std::mem::size_of;

use foldhash::fast::RandomState;
use hashbrown::HashSet;

use super::InspectError;
use super::reader::Reader;
use crate::checkpoint::format::{Entry, OperatorState, StateInfo};
use crate::state::{EntryDecoder, EntryEncoder, Key, Problem, SavedEntries};

/// About how many bytes of keys are held at once.
const KEYS_IN_MEMORY: u64 = 32 << 20;

/// `key_bytes` is the length of all the table's keys together.
pub(super) fn check<K: Key, V: 'static>(
    reader: &Reader,
    (operator, state): (&OperatorState, &StateInfo),
    encoder: &EntryEncoder<K, V>,
    key_bytes: u64,
) -> Result<(), InspectError> {
    let mut blocks = state.blocks.clone();
    blocks.sort_by_key(|block| block.key_group);
    let is_by_group = encoder.keeps_equal_keys_together();
    // A hash set may be half empty.
    let size_of_key = 2 * size_of::<K>() as u64 + key_bytes / state.keys().max(1);
    let failed = |problem| InspectError::unwritable(&operator.name, &state.name, problem);
    let mut decoder = EntryDecoder::<K, V>::new(state, encoder.schema()).map_err(failed)?;
    let mut part = StateInfo { blocks: Vec::new(), keys: None, ..state.clone() };
    for blocks in blocks.chunk_by(|a, b| !is_by_group || a.key_group == b.key_group) {
        blocks.clone_into(&mut part.blocks);
        let passes = part.keys().saturating_mul(size_of_key).div_ceil(KEYS_IN_MEMORY).max(1);
        let repeated = find_repeated(|| reader.entries(&part), &mut decoder, passes);
        if let Some(key) = repeated.map_err(failed)? {
            return Err(InspectError::KeyGivenTwice { operator: operator.name.clone(), key });
        }
    }
    Ok(())
}

fn find_repeated<'a, K: Key, V: 'static>(
    read: impl Fn() -> SavedEntries<'a>,
    decoder: &mut EntryDecoder<K, V>,
    passes: u64,
) -> Result<Option<String>, Problem> {
    let (hasher, mut repeated) = (RandomState::default(), None);
    for pass in 0..passes {
        let (mut entries, mut seen) = (read(), HashSet::with_hasher(RandomState::default()));
        let mut visit = |entry: Entry<'_>| {
            // Decoding each value once shows that it can be restored.
            let entry = Entry { value: entry.value.filter(|_| pass == 0), ..entry };
            let (key, _) = decoder.decode(&entry)?;
            if hasher.hash_one(&key) % passes == pass && !seen.insert(key) {
                repeated.get_or_insert_with(|| entry.describe_key());
            }
            Ok(())
        };
        while entries.next_block(&mut visit).transpose()?.is_some() {}
        if repeated.is_some() {
            break;
        }
    }
    Ok(repeated)
}

#[cfg(test)]
mod tests {
    use postroom_mailbox::{Clock, Timestamp};

    use super::super::draft::Draft;
    use super::super::table_writer::TableWriter;
    use super::*;
    use crate::checkpoint::format::{Manifest, StateKind};
    use crate::checkpoint::{CheckpointId, MemoryStore};
    use crate::state::State;

    fn repeated_in(keys: impl Iterator<Item = u32>, passes: u64) -> Option<String> {
        let manifest = Manifest::new(CheckpointId::new(1), Timestamp::MIN, 1);
        let mut draft = Draft::begin(MemoryStore::new(), "a", manifest, &Clock::system()).unwrap();
        let encoder = EntryEncoder::<u32, u8>::new(u8::schema());
        let mut table = TableWriter::new(&mut draft, encoder.describe("t", StateKind::Keyed));
        for key in keys.map(|key| encoder.key(&key).unwrap()) {
            table.add(&Entry { value: Some(&[1]), ..Entry::deletion(&key, None) }).unwrap();
        }
        let (state, mut repeated) = (table.finish().unwrap(), None);
        let mut decoder = EntryDecoder::<u32, u8>::new(&state, encoder.schema()).unwrap();
        let find = |reader: &Reader| {
            repeated = find_repeated(|| reader.entries(&state), &mut decoder, passes).unwrap();
            Ok(())
        };
        draft.publish(find).unwrap();
        repeated
    }

    #[test]
    fn a_repeated_key_is_found_whichever_pass_it_falls_to() {
        assert_eq!(repeated_in(0..50, 7), None);
        for key in 0..50 {
            assert_eq!(repeated_in((0..50).chain([key]), 7), Some(key.to_string()));
        }
    }
}
