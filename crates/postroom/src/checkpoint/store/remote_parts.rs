//! Checks that parts which other processes stored make a checkpoint that can be restored.

use std::collections::BTreeMap;

use super::{CheckpointError, Storage};
use crate::checkpoint::format::{CheckpointName, Manifest};

impl Storage {
    pub(super) fn check_remote_parts(
        &mut self,
        checkpoint: &CheckpointName,
        parts: &[Manifest],
    ) -> Result<(), CheckpointError> {
        let unfit = |problem| Err(CheckpointError::Parts { problem });
        let mut shares = BTreeMap::<_, Vec<_>>::new();
        for (number, part) in (0..).zip(parts) {
            let file = checkpoint.data_file(number);
            if part.key_groups != parts[0].key_groups {
                return unfit(format!(
                    "part {number} has other key groups than the first; give every driver the same"
                ));
            }
            match part.blocks().next().map(|_| self.read(&file, 0, 1)).transpose() {
                Err(CheckpointError::Format(_)) => {
                    let file = self.location.of(Some(&file));
                    return unfit(format!(
                        "{file} is not there; give every process the same store"
                    ));
                }
                read => drop(read?),
            }
            part.operators.iter().for_each(|it| shares.entry(&it.name).or_default().push(it.share));
        }
        for (name, mut shares) in shares {
            shares.sort_unstable();
            if !shares
                .iter()
                .enumerate()
                .all(|(n, it)| (it.index(), it.count()) == (n, shares.len()))
            {
                return unfit(format!(
                    "`{name}` was not saved once for each share; give each operator its own name, \
                     and build the same chains in every process"
                ));
            }
        }
        Ok(())
    }
}
