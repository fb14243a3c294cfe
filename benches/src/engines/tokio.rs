//! tokio's `sleep_until` on a current-thread runtime, for `timer-lateness` alone.
//!
//! Its timer wheel rounds each deadline up to a millisecond, and that is most of its lateness.

use anyhow::Result;
use tokio::{runtime, task, time};

use super::{Engine, Runner};
use crate::lateness::{self, DueTimes, Load, Samples, handle_record};
use crate::workload::Workload;

pub(super) const ENGINE: Engine = Engine { name: "tokio", by_default: true, runner };

/// Records between two yields. The runtime looks at its timers only when the load yields.
const BATCH: usize = 16;

fn runner(workload: Workload) -> Option<Runner> {
    (workload == Workload::TimerLateness)
        .then_some(Runner::InProcess(|n| lateness::run(n, timer_lateness)))
}

fn timer_lateness(n: u64, load: Load) -> Result<Samples> {
    let runtime = runtime::Builder::new_current_thread().enable_time().build()?;
    if load == Load::Busy {
        // Dropping the runtime ends it.
        runtime.spawn(async {
            loop {
                (0..BATCH).for_each(|_| handle_record());
                task::yield_now().await;
            }
        });
    }
    runtime.block_on(async {
        let mut samples = Samples::default();
        for due in DueTimes::new(n, load) {
            time::sleep_until(due.into()).await;
            samples.record(due);
        }
        Ok(samples)
    })
}
