//! The proof that two engines did the same work.

use std::fmt;
use std::iter::Sum;

use serde::{Deserialize, Serialize};

use crate::events::{Row, splitmix64};

/// A digest of a workload's outputs that does not depend on their order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checksum {
    /// How many outputs there were.
    pub outputs: u64,
    /// The wrapping sum of their hashes.
    pub sum: u64,
}

impl Checksum {
    /// Folds in one output.
    #[inline]
    pub fn add(&mut self, row: Row) {
        let key = row.key.wrapping_mul(0xD6E8_FEB8_6659_FD93);
        let time = row.time.cast_unsigned().wrapping_mul(0xCA5A_8263_9512_1157);
        let hash = splitmix64(key.wrapping_add(time).wrapping_add(row.value));
        self.outputs += 1;
        self.sum = self.sum.wrapping_add(hash);
    }
}

/// The digest of all the outputs of several workers.
impl Sum for Checksum {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |all, part| Self {
            outputs: all.outputs + part.outputs,
            sum: all.sum.wrapping_add(part.sum),
        })
    }
}

impl fmt::Display for Checksum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} outputs with checksum {:016x}", self.outputs, self.sum)
    }
}
