//! What a simulated job is built with.

use super::sink::SimulatedSink;

/// One start of a job in a [`Simulation`](super::Simulation).
#[derive(derive_more::Debug)]
#[debug("Scenario({:?})", self.tasks)]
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
