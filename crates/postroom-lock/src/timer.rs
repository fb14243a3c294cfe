//! The timer thread.

use std::convert::Infallible;
use std::time::Instant;

use postroom::{Chain, TaskError};

use crate::Lock;
use crate::shared::{Guarded, Shared};

/// Runs callbacks as they come due, and resumes operators that were not ready, until the task stops.
pub(crate) fn run<L: Lock, C: Chain<Infallible> + Send>(shared: &Shared<L, C>) {
    while let Some(next) = shared.while_running(fire) {
        // A barrier or the end of input can get through without the driver becoming ready.
        shared.data.ring();
        shared.checkpoint.ring();
        shared.timer.wait(next);
    }
}

/// Returns an instant, because unlocking may hand over the processor for a while.
fn fire<C: Chain<Infallible>>(task: &mut Guarded<C>) -> Result<Option<Instant>, TaskError> {
    task.driver.poll()?;
    Ok(task.driver.until_next_timer().and_then(|wait| Instant::now().checked_add(wait)))
}
