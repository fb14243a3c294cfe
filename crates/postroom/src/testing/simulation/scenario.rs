//! What a simulated job is built with.

use std::fmt;

use super::sink::SimulatedSink;

/// One start of a job in a [`Simulation`](super::Simulation).
pub struct Scenario<T> {
    pub(super) tasks: usize,
    pub(super) sink: SimulatedSink<T>,
}

impl<T> Scenario<T> {
    /// How many tasks to give the groups that can be rescaled: from 1 to 4.
    pub fn tasks(&self) -> usize {
        self.tasks
    }

    /// The sink whose committed records are compared. Clone it for each task.
    pub fn sink(&self) -> SimulatedSink<T> {
        self.sink.clone()
    }
}

impl<T> fmt::Debug for Scenario<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scenario").field("tasks", &self.tasks).finish_non_exhaustive()
    }
}
