//! Asks a cluster to stop.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Waker;

/// Stops a [`Dataflow`](crate::Dataflow) in every process, from any thread of one.
#[derive(Debug, Clone, Default)]
pub struct Stopper(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    requested: bool,
    watchers: Vec<Waker>,
}

impl Stopper {
    /// With checkpoints, it suspends: what has been read is run, checkpointed and committed, and
    /// windows stay open. Without them, or before every worker has opened, it is cancelled.
    pub fn stop(&self) {
        let mut state = self.state();
        state.requested = true;
        state.watchers.drain(..).for_each(Waker::wake);
    }

    pub(crate) fn is_requested(&self) -> bool {
        self.state().requested
    }

    /// An earlier request wakes nobody, so the caller must also check `is_requested`.
    pub(crate) fn watch(&self, waker: Waker) {
        self.state().watchers.push(waker);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
