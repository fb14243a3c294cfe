//! Lines up checkpoint barriers across a task's inputs.
//!
//! Invariant: an input that has delivered a barrier stays blocked until that checkpoint is
//! triggered or aborted. A record read from it meanwhile would be in the snapshot and be replayed.

use crate::checkpoint::format::{Barrier, CheckpointId};
use crate::event_time::InputId;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Input {
    Open,
    Blocked,
    Closed,
}

/// Why an [`Aligner`] gave up a checkpoint.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum AbortReason {
    /// The barrier of a newer checkpoint came first.
    Subsumed,
    /// It was cancelled.
    Cancelled,
}

/// What an [`Aligner`] decided: first the abort, if any, then the trigger.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[must_use]
#[non_exhaustive]
pub struct Alignment {
    /// A checkpoint that will not be taken.
    pub abort: Option<(CheckpointId, AbortReason)>,
    /// A barrier that every open input has delivered: take its snapshot now.
    pub trigger: Option<Barrier>,
}

/// Decides when a task with many inputs takes its snapshot, and which inputs wait until then.
///
/// A task has one built in. It is public for hosts that merge inputs ahead of a
/// [`Driver`](crate::host::Driver). Each method panics if the input is out of range.
///
/// ```
/// use postroom::host::{Aligner, InputId};
/// use postroom::{Barrier, CheckpointId};
///
/// let (mut aligner, barrier) = (Aligner::new(2), Barrier::new(CheckpointId::new(1)));
/// assert_eq!(aligner.barrier(InputId::new(0), barrier).trigger, None);
/// assert!(aligner.is_blocked(InputId::new(0)));
/// assert_eq!(aligner.barrier(InputId::new(1), barrier).trigger, Some(barrier));
/// ```
#[derive(Debug, Clone)]
pub struct Aligner {
    inputs: Vec<Input>,
    aligning: Option<Barrier>,
    latest: Option<CheckpointId>,
}

impl Aligner {
    /// An aligner whose inputs are all open.
    pub fn new(inputs: usize) -> Self {
        Self { inputs: vec![Input::Open; inputs], aligning: None, latest: None }
    }

    /// Whether nothing more may be read from `input` for now.
    pub fn is_blocked(&self, input: InputId) -> bool {
        self.inputs[input.index()] == Input::Blocked
    }

    /// Takes a barrier. One of an older or aborted checkpoint blocks nothing.
    pub fn barrier(&mut self, input: InputId, barrier: Barrier) -> Alignment {
        let abort = self.begin(barrier);
        if self.is_aligning(barrier.id()) {
            self.inputs[input.index()] = Input::Blocked;
        }
        Alignment { abort, trigger: self.release_if_aligned() }
    }

    /// Announces a checkpoint, so that it is triggered even if the inputs close before any has
    /// delivered its barrier.
    pub(crate) fn expect(&mut self, barrier: Barrier) -> Alignment {
        let abort = self.begin(barrier);
        Alignment { abort, trigger: self.release_if_aligned() }
    }

    fn begin(&mut self, barrier: Barrier) -> Option<(CheckpointId, AbortReason)> {
        if self.latest >= Some(barrier.id()) {
            return None;
        }
        let older = self.release();
        (self.aligning, self.latest) = (Some(barrier), Some(barrier.id()));
        older.map(|older| (older.id(), AbortReason::Subsumed))
    }

    /// Cancels a checkpoint, whether an input or the coordinator said so.
    pub fn cancel(&mut self, id: CheckpointId) -> Alignment {
        if self.latest >= Some(id) && !self.is_aligning(id) {
            return Alignment::default();
        }
        self.release();
        self.latest = Some(id);
        Alignment { abort: Some((id, AbortReason::Cancelled)), trigger: None }
    }

    /// Closes an input. From now on it counts as having delivered every barrier.
    pub fn close(&mut self, input: InputId) -> Alignment {
        self.inputs[input.index()] = Input::Closed;
        Alignment { abort: None, trigger: self.release_if_aligned() }
    }

    /// Records that checkpoint `id` was begun or restored with no alignment. From now on no
    /// barrier up to it blocks anything.
    pub(crate) fn skip_to(&mut self, id: CheckpointId) -> Alignment {
        if self.latest > Some(id) {
            return Alignment::default();
        }
        self.latest = Some(id);
        let older = self.release().filter(|barrier| barrier.id() < id);
        Alignment { abort: older.map(|older| (older.id(), AbortReason::Subsumed)), trigger: None }
    }

    pub(crate) fn aligning(&self) -> Option<CheckpointId> {
        self.aligning.map(|barrier| barrier.id())
    }

    /// Whether the barrier that is being aligned has yet to come through `input`.
    pub(crate) fn awaits(&self, input: InputId) -> bool {
        self.aligning.is_some() && self.inputs[input.index()] == Input::Open
    }

    fn is_aligning(&self, id: CheckpointId) -> bool {
        self.aligning.is_some_and(|barrier| barrier.id() == id)
    }

    fn release_if_aligned(&mut self) -> Option<Barrier> {
        if self.inputs.contains(&Input::Open) { None } else { self.release() }
    }

    fn release(&mut self) -> Option<Barrier> {
        for input in self.inputs.iter_mut().filter(|input| **input == Input::Blocked) {
            *input = Input::Open;
        }
        self.aligning.take()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: InputId = InputId::new(0);

    fn barrier(id: u64) -> Barrier {
        Barrier::new(CheckpointId::new(id))
    }

    #[test]
    fn skipping_ends_an_alignment_unless_that_is_newer_and_aborts_it_if_it_is_older() {
        let subsumed = Some((barrier(5).id(), AbortReason::Subsumed));
        for (id, is_blocked, abort) in [(4, true, None), (5, false, None), (6, false, subsumed)] {
            let mut aligner = Aligner::new(2);
            _ = aligner.barrier(FIRST, barrier(5));
            assert_eq!(aligner.skip_to(barrier(id).id()), Alignment { abort, trigger: None });
            _ = aligner.barrier(FIRST, barrier(id));
            assert_eq!(aligner.is_blocked(FIRST), is_blocked, "{id}");
        }
    }

    #[test]
    fn an_expected_barrier_is_triggered_when_the_inputs_close_without_it() {
        let mut aligner = Aligner::new(1);
        assert_eq!(aligner.expect(barrier(1)), Alignment::default());
        assert_eq!(aligner.close(FIRST).trigger, Some(barrier(1)));
        assert_eq!(aligner.expect(barrier(2)).trigger, Some(barrier(2)));
    }
}
