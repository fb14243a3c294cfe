//! Tests for operators and tasks, with no thread and no sleep.
//!
//! [`Harness`] runs operators alone. For a whole task, build it with a
//! [`ManualClock`](crate::ManualClock) and call [`run_until_idle`]. [`Simulation`] runs a whole job
//! under crashes and other faults.

mod harness;
mod simulation;
mod woken;

use std::task::Waker;

pub use harness::Harness;
pub use simulation::{Fault, Run, Scenario, SimulatedSink, Simulation, SimulationError};

use crate::operator::TaskError;
use crate::task::{Step, Task};

/// Steps a task until it has nothing to do, or has ended.
///
/// # Errors
/// If the task fails.
pub fn run_until_idle(task: &mut Task) -> Result<Step, TaskError> {
    loop {
        let step = task.step(Waker::noop())?;
        if !step.is_busy() {
            return Ok(step);
        }
    }
}
