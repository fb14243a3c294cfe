//! A task's index among the parallel tasks that run the same operators.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// One task's place among those that run the same operators side by side.
///
/// It decides which key groups the task owns, and so what it takes from a checkpoint.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Share {
    index: u16,
    count: u16,
}

impl Share {
    /// The share of a task that runs alone.
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// Task `index` of `count`, if `index` is below `count` and that is at most 65,535.
    pub fn new(index: usize, count: usize) -> Option<Self> {
        let (index, count) = (u16::try_from(index).ok()?, u16::try_from(count).ok()?);
        (index < count).then_some(Self { index, count })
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

impl Serialize for Share {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        (self.index, self.count).serialize(to)
    }
}

impl<'de> Deserialize<'de> for Share {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let (index, count) = <(u16, u16)>::deserialize(from)?;
        Self::new(index.into(), count.into())
            .ok_or_else(|| de::Error::custom("a task's index is out of range"))
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}
