//! Tests for operators and tasks, with no thread and no sleep.
//!
//! [`Harness`] runs operators alone. For a whole task, build it with a
//! [`ManualClock`](crate::ManualClock) and call [`run_until_idle`]. [`Simulation`] runs a whole job
//! under crashes and other faults, and [`Pipeline::replay`](crate::Pipeline::replay) repeats a recorded run.

mod harness;
mod simulation;
mod woken;

use std::task::Waker;

pub use harness::Harness;
pub use simulation::{Fault, Run, Scenario, SimulatedSink, Simulation, SimulationError};

use crate::runtime::TaskError;
pub use crate::task::{ReplayError, Replayed};
use crate::task::{Step, Task};

/// Steps a task until it has nothing to do, or has ended.
///
/// ```
/// use std::time::Duration;
/// use postroom::testing::run_until_idle;
/// use postroom::{EventTime, ManualClock, Stream, Tumbling};
///
/// let (clock, second) = (ManualClock::new(), Duration::from_secs(1));
/// let ((numbers, input), (sums, seen)) = (postroom::input(16), std::sync::mpsc::channel());
/// let mut task = Stream::from_inputs([input], EventTime::given())
///     .key_by(|_| ())
///     .window(Tumbling::of(second).in_processing_time())
///     .reduce("sums", |a: u32, b| a + b)
///     .for_each("out", move |sum| Ok(sums.send(sum.value)?))
///     .clock(clock.clock())
///     .build()?;
///
/// numbers.send_all([1, 2])?;
/// run_until_idle(&mut task)?;
/// assert!(seen.try_recv().is_err());
/// clock.advance(second);
/// run_until_idle(&mut task)?;
/// assert_eq!(seen.try_recv()?, 3);
/// # Ok::<(), postroom::BoxError>(())
/// ```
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
