//! The runtime's side of a table that a plain operator keeps.

use std::fmt;
use std::task::Poll;

use postroom_mailbox::{BoxError, Firing, Timestamp};

use super::TaskContext;
use crate::state::AnyTable;

/// A [`KeyedTable`](crate::KeyedTable) as the runtime borrows it, whatever its types.
pub struct LentTable<'a>(pub(crate) &'a mut dyn Driven);

impl fmt::Debug for LentTable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LentTable").finish_non_exhaustive()
    }
}

/// What the runtime does to a lent table, besides saving and restoring it.
pub(crate) trait Driven: AnyTable {
    fn attach(&mut self);
    fn on_watermark(&mut self, watermark: Timestamp);
    /// Returns whether the timer was the table's.
    fn on_timer(&mut self, timer: &Firing<u64>) -> bool;
    fn end_input(&mut self, cx: &mut TaskContext<'_>) -> Poll<()>;
    /// For an operator that has said it is ready.
    fn check_fired(&self) -> Result<(), BoxError>;
}
