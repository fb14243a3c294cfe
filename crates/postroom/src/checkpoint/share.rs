//! Which of several alike tasks this is.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// One task's place among those that run the same operators side by side.
///
/// It decides which key groups the task owns, and so what it takes from a checkpoint.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "(u16, u16)", into = "(u16, u16)")]
pub struct Share {
    index: u16,
    count: u16,
}

impl Share {
    /// That of a task that runs alone.
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// Task `index` of `count`, if `index` is below `count` and that is at most 65,535.
    pub fn new(index: usize, count: usize) -> Option<Self> {
        Self::try_from((u16::try_from(index).ok()?, u16::try_from(count).ok()?)).ok()
    }

    /// Which task it is, counted from zero.
    pub const fn index(self) -> usize {
        self.index as usize
    }

    /// How many tasks there are.
    pub const fn count(self) -> usize {
        self.count as usize
    }

    /// Whether item `number` of a list is this task's, when they are dealt out in turn.
    pub const fn is_dealt(self, number: usize) -> bool {
        number % self.count() == self.index()
    }

    /// Its key groups, out of `groups`.
    pub(crate) fn key_groups(self, groups: u16) -> Range<u16> {
        let start = |index: usize| (index * usize::from(groups)).div_ceil(self.count()) as u16;
        start(self.index())..start(self.index() + 1)
    }

    pub(crate) fn is_whole(&self) -> bool {
        *self == Self::WHOLE
    }
}

impl Default for Share {
    fn default() -> Self {
        Self::WHOLE
    }
}

impl TryFrom<(u16, u16)> for Share {
    type Error = &'static str;

    fn try_from((index, count): (u16, u16)) -> Result<Self, &'static str> {
        (index < count).then_some(Self { index, count }).ok_or("a task's index is out of range")
    }
}

impl From<Share> for (u16, u16) {
    fn from(Share { index, count }: Share) -> Self {
        (index, count)
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
