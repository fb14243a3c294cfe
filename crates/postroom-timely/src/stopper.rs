//! Asks a cluster to stop.

use std::sync::Weak;

use crate::requests::Requests;

/// Stops a [`Dataflow`](crate::Dataflow) in every process, from any thread of one.
#[derive(Debug, Clone, Default)]
pub struct Stopper(pub(crate) Weak<Requests>);

impl Stopper {
    /// With checkpoints, it suspends: what has been read is run, checkpointed and committed, and
    /// windows stay open. Without them, or before every worker has opened, it is cancelled.
    ///
    /// While a process is missing, the others stop waiting for it and return an error.
    pub fn stop(&self) {
        self.0.upgrade().inspect(|requests| requests.stop());
    }
}
