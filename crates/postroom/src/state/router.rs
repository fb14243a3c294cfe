//! Which task a key belongs to.

use std::num::NonZeroU16;

use serde::Serialize;

use super::encoding::{encode_key, key_group};
use super::error::Problem;
use super::{Namespace, StateError};

/// The largest power of two that a number of groups can be.
const MOST_GROUPS: u16 = 1 << 15;

/// Finds a key's group, and the task that owns it, for a host that routes records itself.
///
/// The answers are the same in every process and release. A borrowed key, such as a `str`, has the
/// group of the owned one.
///
/// ```
/// let mut router = postroom::host::KeyRouter::default();
/// assert!(router.group_of("EWR")? < 128);
/// assert_eq!(router.task_of("EWR", 3)?, router.task_of(&"EWR".to_owned(), 3)?);
/// # Ok::<(), postroom::StateError>(())
/// ```
#[derive(Debug, Clone)]
pub struct KeyRouter {
    groups: u16,
    scratch: Vec<u8>,
}

impl KeyRouter {
    /// A router over this many [key groups](crate::Pipeline::key_groups). The default has 128.
    pub fn new(groups: NonZeroU16) -> Self {
        Self { groups: groups.get(), scratch: Vec::new() }
    }

    /// The group of `key`.
    ///
    /// # Errors
    /// If it cannot be a [key](crate::Key), because it holds a float or a map.
    #[inline(always)]
    pub fn group_of<K: Serialize + ?Sized>(&mut self, key: &K) -> Result<u16, StateError> {
        self.scratch.clear();
        let refused = |error| StateError::new(<()>::STATE_NAME, Problem::Encode(Box::new(error)));
        encode_key(key, &mut self.scratch).map_err(refused)?;
        if !self.groups.is_power_of_two() {
            return Ok(key_group(&self.scratch, self.groups));
        }
        // Constants take the division out of the hash, and for a small integer most of the rest.
        let group = match *self.scratch {
            [a] => key_group(&[a], MOST_GROUPS),
            [a, b] => key_group(&[a, b], MOST_GROUPS),
            [a, b, c] => key_group(&[a, b, c], MOST_GROUPS),
            _ => key_group(&self.scratch, MOST_GROUPS),
        };
        Ok(group & (self.groups - 1))
    }

    /// The [index](crate::Share::index) of the one among `tasks` that owns `key`. Each owns a range
    /// of groups, as in Flink.
    ///
    /// # Errors
    /// As [`group_of`](Self::group_of).
    #[inline]
    pub fn task_of<K: Serialize + ?Sized>(
        &mut self,
        key: &K,
        tasks: usize,
    ) -> Result<usize, StateError> {
        let (scaled, groups) = (usize::from(self.group_of(key)?) * tasks, self.groups);
        Ok(if groups.is_power_of_two() {
            scaled >> groups.trailing_zeros()
        } else {
            scaled / usize::from(groups)
        })
    }

    /// The bytes of the key that it was asked about last, for a [`KeyWatch`](super::KeyWatch).
    pub fn last_key(&self) -> &[u8] {
        &self.scratch
    }

    pub(crate) fn groups(&self) -> u16 {
        self.groups
    }
}

impl Default for KeyRouter {
    fn default() -> Self {
        Self { groups: 128, scratch: Vec::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::checkpoint::Share;

    #[test]
    fn the_shortcuts_give_the_group_of_the_keys_bytes() {
        for groups in [1, 2, 100, 128, MOST_GROUPS, u16::MAX] {
            let mut router = KeyRouter::new(NonZeroU16::new(groups).unwrap());
            for key in (0..64).map(|bit| 1_u64 << bit) {
                let group = router.group_of(&key).unwrap();
                assert_eq!(group, key_group(router.last_key(), groups));
                assert_eq!(
                    router.task_of(&key, 7).unwrap(),
                    usize::from(group) * 7 / usize::from(groups)
                );
            }
        }
    }

    #[test]
    fn a_key_goes_to_the_task_that_restores_its_group() {
        let share = |index, count| Share::new(index, count).unwrap().key_groups(128);
        assert_eq!([0, 1, 2].map(|index| share(index, 3)), [0..43, 43..86, 86..128]);
        let mut router = KeyRouter::default();
        for (tasks, key) in (1..=128).flat_map(|tasks| (0..500).map(move |key| (tasks, key))) {
            let task = router.task_of(&key, tasks).unwrap();
            assert!(share(task, tasks).contains(&router.group_of(&key).unwrap()));
        }
    }
}
