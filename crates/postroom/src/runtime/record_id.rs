//! Which record of which source is being handled.

use std::fmt;

const NUMBER_BITS: u32 = 43;
const STALE: u64 = 1 << NUMBER_BITS;
const STAGE_SHIFT: u32 = NUMBER_BITS + 1;
const TASK_SHIFT: u32 = STAGE_SHIFT + 8;

/// A task, a stage and a record's number in one word, so that following it costs one addition for
/// each record. Stages past 255 and tasks past 4,094 have none.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct RecordId(u64);

impl RecordId {
    pub(crate) const NONE: Self = Self(0);

    /// The id of the last record that a head has read.
    pub(crate) fn new(task: usize, stage: usize, records: u64) -> Self {
        let is_known = task < 4095 && stage < 256 && records < STALE / 2;
        Self(if is_known {
            (task as u64 + 1) << TASK_SHIFT | (stage as u64) << STAGE_SHIFT | records
        } else {
            0
        })
    }

    #[inline(always)]
    pub(crate) fn advance(&mut self) {
        self.0 += 1;
    }

    /// How many records it is past `earlier`.
    pub(crate) fn since(self, earlier: Self) -> u32 {
        (self.0 - earlier.0) as u32
    }

    /// Marks a record that is queued while its source reads on, so that the source's position is not its own.
    #[inline]
    pub(crate) fn stale(self) -> Self {
        Self(self.0 | STALE)
    }

    pub(crate) fn is_stale(self) -> bool {
        self.0 & STALE != 0
    }

    /// The task, the stage and the number.
    pub(crate) fn parts(self) -> Option<(usize, usize, u64)> {
        let task = (self.0 >> TASK_SHIFT).checked_sub(1)?;
        Some((task as usize, (self.0 >> STAGE_SHIFT) as u8 as usize, self.0 % STALE))
    }
}

/// Where the record came from that a task [failed on](crate::TaskError::record).
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordPlace {
    /// The task that read it, which in a job may be another than the one that failed.
    pub task: String,
    /// The name of its source.
    pub source: String,
    /// Its number among that task's records from that source, counted from 1 over all runs. This is
    /// what [`skipping`](crate::Stream::skipping) takes.
    pub number: u64,
    /// What the source [says](crate::Source::last_position) of it, unless that had read on.
    pub position: Option<String>,
}

impl fmt::Display for RecordPlace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "record {} of `{}` in task `{}`", self.number, self.source, self.task)?;
        self.position.iter().try_for_each(|position| write!(f, " ({position})"))
    }
}
