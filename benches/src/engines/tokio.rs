//! tokio on a current-thread runtime: `sleep_until` for `timer-lateness`, and `mpsc` for the handoffs.
//!
//! Its timer wheel rounds each deadline up to a millisecond, and that is most of its lateness.

use std::thread;

use anyhow::Result;
use tokio::sync::mpsc;
use tokio::{runtime, task, time};

use super::{Engine, Runner};
use crate::checksum::Checksum;
use crate::events::Row;
use crate::handoff::{self, CAPACITY, Handoff, Probe};
use crate::lateness::{self, DueTimes, Load, Samples, handle_record};
use crate::workload::Workload;

pub(super) const ENGINE: Engine = Engine { name: "tokio", by_default: true, runner };

/// Records between two yields. The runtime looks at its timers only when the load yields.
const BATCH: usize = 16;

fn runner(workload: Workload) -> Option<Runner> {
    match workload {
        Workload::TimerLateness => Some(Runner::InProcess(|n| lateness::run(n, timer_lateness))),
        _ => handoff::runner::<Channel>(workload),
    }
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

struct Channel(mpsc::Sender<Row>, std::sync::mpsc::Receiver<Checksum>);

impl Handoff for Channel {
    fn start(probe: impl Probe) -> Result<Self> {
        let (mut handle, result) = handoff::handler(probe);
        let (sender, mut receiver) = mpsc::channel(CAPACITY);
        let runtime = runtime::Builder::new_current_thread().build()?;
        let receive = async move {
            // Taking all that is queued returns its permits under one lock.
            let mut events = Vec::with_capacity(CAPACITY);
            while receiver.recv_many(&mut events, CAPACITY).await > 0 {
                events.drain(..).for_each(|event| handle(&event));
            }
        };
        thread::spawn(move || runtime.block_on(receive));
        Ok(Self(sender, result))
    }

    /// `blocking_send` sets up a wait even when there is room, so it is the second resort.
    #[inline(always)]
    fn send(&mut self, event: Row) -> Result<()> {
        Ok(self.0.try_send(event).or_else(|_| self.0.blocking_send(event))?)
    }

    fn finish(self) -> Result<Checksum> {
        drop(self.0);
        Ok(self.1.recv()?)
    }
}
