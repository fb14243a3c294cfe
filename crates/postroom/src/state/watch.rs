//! Notices keys that are equal but encode differently, and so would belong to different tasks.
//!
//! A key's task is fixed by its bytes, and a type cannot be asked for the other bytes that it takes
//! as equal. So the only way to notice is to remember keys.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use foldhash::quality::FixedState;

use super::encoding::{decode_key, describe, has_one_encoding};
use super::{Key, Namespace, Problem, StateError};
use crate::sync::lock;

/// A watch has three generations of keys, each of at most this many keys and bytes.
const GENERATION_KEYS: usize = 200_000;
const GENERATION_BYTES: usize = 16 << 20;
const CHECKED_SLOTS: usize = 1 << 14;

/// Refuses a key that equals an earlier one but has other bytes, as the decimals 1.5 and 1.50 do.
/// A [`KeyRouter`](crate::host::KeyRouter) would send the two to different tasks.
///
/// Its clones share one memory, of the first 200,000 keys and the latest 200,000.
///
/// ```
/// use std::path::PathBuf;
/// use postroom::host::{KeyRouter, KeyWatch};
///
/// assert!(KeyWatch::of::<(u32, String)>().is_none());
///
/// let (mut router, watch) = (KeyRouter::default(), KeyWatch::of::<PathBuf>().unwrap());
/// router.task_of(&PathBuf::from("a/b"), 4)?;
/// watch.check(router.last_key())?;
/// router.task_of(&PathBuf::from("a//b"), 4)?;
/// assert!(watch.check(router.last_key()).is_err());
/// # Ok::<(), postroom::StateError>(())
/// ```
#[derive(derive_more::Debug, Clone)]
#[debug("KeyWatch")]
pub struct KeyWatch(Arc<Shared>);

struct Shared {
    keys: Mutex<Keys>,
    /// Hashes of the bytes of remembered keys, so that most records take no lock.
    checked: Box<[AtomicU64]>,
}

impl KeyWatch {
    /// `None` if keys of this type need no watch, as those with derived `Eq` and `Hash` do not.
    pub fn of<K: Key>() -> Option<Self> {
        let keys = Mutex::new(Keys::of::<K>()?);
        let checked = (0..CHECKED_SLOTS).map(|_| AtomicU64::new(0)).collect();
        Some(Self(Arc::new(Shared { keys, checked })))
    }

    /// Checks the [bytes](crate::host::KeyRouter::last_key) of a key, and returns whether it is new.
    /// Senders that cannot share a watch pass their new keys to one.
    ///
    /// # Errors
    /// If an equal key had other bytes.
    pub fn check(&self, key: &[u8]) -> Result<bool, StateError> {
        let hash = FixedState::default().hash_one(key);
        let slot = &self.0.checked[hash as usize % CHECKED_SLOTS];
        if slot.load(Relaxed) == hash {
            return Ok(false);
        }
        let mut keys = lock(&self.0.keys);
        if keys.is_full() && keys.begin_generation() {
            self.0.checked.iter().for_each(|slot| slot.store(0, Relaxed));
        }
        let is_new = keys.add(key).map_err(|it| StateError::new(<()>::STATE_NAME, it))?;
        slot.store(hash, Relaxed);
        Ok(is_new)
    }
}

/// Remembered keys, by the hash that their type gives them. They are kept as bytes, because the
/// type need not be `Send`.
pub(super) struct Keys {
    /// The first generation is never dropped, so that a long run of keys is noticed if it repeats.
    generations: Vec<HashMap<u64, Box<[u8]>, FixedState>>,
    /// The bytes of the keys in the newest generation.
    bytes: usize,
    hash: fn(&[u8]) -> Option<u64>,
    are_equal: fn(&[u8], &[u8]) -> bool,
}

impl Keys {
    pub(super) fn of<K: Key>() -> Option<Self> {
        (!has_one_encoding::<K>()).then(|| Self {
            generations: vec![HashMap::default()],
            bytes: 0,
            hash: |key| Some(FixedState::default().hash_one(decode_key::<K>(key).ok()?)),
            are_equal: |a, b| decode_key::<K>(a).ok() == decode_key(b).ok(),
        })
    }

    pub(super) fn is_full(&self) -> bool {
        let newest = self.generations.last();
        self.bytes >= GENERATION_BYTES || newest.is_some_and(|it| it.len() >= GENERATION_KEYS)
    }

    /// Returns whether an older generation was dropped to make room.
    fn begin_generation(&mut self) -> bool {
        self.bytes = 0;
        self.generations.push(HashMap::default());
        (self.generations.len() > 3).then(|| self.generations.remove(1)).is_some()
    }

    /// Checks and remembers a key, and returns whether it is new. One that does not decode passes,
    /// since no checkpoint will take it.
    pub(super) fn add(&mut self, key: &[u8]) -> Result<bool, Problem> {
        let Some(hash) = (self.hash)(key) else { return Ok(false) };
        let is_known = self.find(hash, key)?;
        if self.generations.last_mut().is_some_and(|it| it.insert(hash, key.into()).is_none()) {
            self.bytes += key.len();
        }
        Ok(!is_known)
    }

    pub(super) fn check(&self, key: &[u8]) -> Result<(), Problem> {
        (self.hash)(key).map_or(Ok(()), |hash| self.find(hash, key).map(drop))
    }

    fn find(&self, hash: u64, key: &[u8]) -> Result<bool, Problem> {
        for earlier in self.generations.iter().filter_map(|it| it.get(&hash)) {
            if **earlier == *key {
                return Ok(true);
            } else if (self.are_equal)(earlier, key) {
                return Err(Problem::KeysDiffer(describe(earlier), describe(key)));
            }
        }
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use super::*;
    use crate::state::KeyRouter;

    #[test]
    fn memory_is_bounded_and_keeps_the_first_keys_and_the_latest() {
        let (mut router, watch) = (KeyRouter::default(), KeyWatch::of::<PathBuf>().unwrap());
        let long = "a".repeat(GENERATION_BYTES / 100);
        let mut check = |n: u32, end: &str| {
            router.group_of(&format!("{n}{long}{end}")).unwrap();
            watch.check(router.last_key()).ok()
        };
        assert!((0..350).all(|n| check(n, "") == Some(true)));
        assert_eq!([check(0, ""), check(150, ""), check(349, "")], [false, true, false].map(Some));
        assert_eq!([check(1, "/"), check(250, "/")], [None; 2]);
    }
}
