//! The checkpoint thread's side of the lock.

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;

use postroom::{Barrier, Chain, CheckpointId, Element, Snapshot, TaskError};

use crate::Lock;
use crate::shared::{Guarded, Shared};

/// A task's state, and the place in its input that the state belongs to.
#[derive(Debug)]
pub struct Checkpoint {
    /// For [`DriverBuilder::restore`](postroom::host::DriverBuilder::restore).
    pub snapshot: Snapshot,
    /// How many records and watermarks of this run it covers. A restore replays the rest.
    pub position: u64,
}

/// Takes the checkpoints of a [`LockedTask`](crate::LockedTask), one at a time.
///
/// The thread that owns it is the checkpoint thread. That thread chooses the moment and then goes
/// straight for the lock, with no queue in between.
pub struct Checkpointer<L: Lock, C: Chain<Infallible> + Send> {
    pub(crate) shared: Arc<Shared<L, C>>,
}

enum Sweep {
    /// The barrier waits for an operator that is not ready.
    Blocked,
    Partial,
    Whole(Snapshot),
    Ignored,
}

impl<L: Lock, C: Chain<Infallible> + Send> Checkpointer<L, C> {
    /// In one hold of the lock, runs the before-barrier hooks, sends the barrier downstream and
    /// captures state. Keyed state is then encoded a slice for each hold, while records go on.
    ///
    /// Gives nothing if the barrier's id is not above the last, or if the task stops or fails
    /// first. A failure goes to the data thread.
    pub fn checkpoint(&mut self, barrier: Barrier) -> Option<Checkpoint> {
        let (position, mut step) = self.shared.while_running(|task| {
            task.driver.push(Element::Barrier(barrier))?;
            // A barrier that waits keeps input out, so this holds for a later capture too.
            Ok((task.position, sweep(task)?))
        })?;
        loop {
            match step {
                Sweep::Blocked => self.shared.checkpoint.wait(None),
                Sweep::Partial => {}
                Sweep::Whole(snapshot) => return Some(Checkpoint { snapshot, position }),
                Sweep::Ignored => return None,
            }
            step = self.shared.while_running(sweep)?;
        }
    }

    /// Tells the operators that a checkpoint is durable, if the task still runs.
    pub fn complete(&mut self, id: CheckpointId) {
        self.shared.while_running(|task| task.driver.checkpoint_complete(id));
    }
}

fn sweep<C: Chain<Infallible>>(task: &mut Guarded<C>) -> Result<Sweep, TaskError> {
    Ok(match task.driver.poll_snapshot()? {
        Some(snapshot) => Sweep::Whole(snapshot),
        None if task.driver.is_taking_snapshot() => Sweep::Partial,
        None if task.driver.is_ready() || task.driver.has_finished() => Sweep::Ignored,
        None => Sweep::Blocked,
    })
}

impl<L: Lock, C: Chain<Infallible> + Send> fmt::Debug for Checkpointer<L, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpointer").finish_non_exhaustive()
    }
}
