//! Runs a task whose store is on another thread.

use postroom::testing::run_until_idle;
use postroom::{CheckpointId, Handle, Reply, Task};
use postroom_tests::{Wakes, answer};

/// Runs all that the task can, then asks for a checkpoint or savepoint and runs until it is durable.
#[track_caller]
pub(crate) fn take(
    task: &mut Task,
    ask: impl FnOnce(&Handle) -> Reply<CheckpointId>,
) -> CheckpointId {
    run_until_idle(task).unwrap();
    let (reply, wakes) = (ask(&task.handle()), Wakes::default());
    while !reply.is_ready() {
        if task.step(&wakes.waker()).unwrap().is_idle() && !reply.is_ready() {
            wakes.wait();
        }
    }
    answer(reply)
}
