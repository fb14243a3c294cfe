//! postroom's operators behind a checkpoint lock, with this thread as the data thread.
//!
//! The lock is parking_lot's fair mutex, its best case. For each record that is as fast as the
//! plain one and faster than `std`'s, and a busy data thread cannot keep the timer thread out.

use anyhow::Result;
use postroom::{Chain, Next, Stream};
use postroom_lock::{FairParkingLot, LockedTask};

use super::{Engine, Runner};
use crate::events::Row;
use crate::lateness::{self, Load, Probe, Samples};
use crate::operators::{Digest, Events, Inactivity, Job, RunningSum, WindowSum};
use crate::run::Run;
use crate::workload::{KEYED_SUM_KEYS, TIMERS_KEYS, WINDOW_KEYS, Workload};

pub(super) const ENGINE: Engine = Engine { name: "lock", by_default: true, runner };

fn runner(workload: Workload) -> Option<Runner> {
    // Jobs are applied here, because only a named job's chain is known to be `Send`.
    Some(Runner::InProcess(match workload {
        Workload::KeyedSum => |n| task::<KEYED_SUM_KEYS>(n, RunningSum::apply(Stream::pushed())),
        Workload::Window => |n| task::<WINDOW_KEYS>(n, WindowSum::apply(Stream::pushed())),
        Workload::Timers => |n| task::<TIMERS_KEYS>(n, Inactivity::apply(Stream::pushed())),
        Workload::TimerLateness => |n| lateness::run(n, timer_lateness),
        Workload::Mailbox | Workload::Checkpoint => return None,
    }))
}

fn task<const KEYS: u64>(
    n: u64,
    job: Stream<Row, impl Chain<Row, In = Row> + Send>,
) -> Result<Run> {
    Run::ticking(n, || {
        let (digest, result) = Digest::new();
        let (mut task, _) =
            LockedTask::start(FairParkingLot, job.sink("checksum", digest).driver())?;
        let mut events = Events::<KEYS>::new(n);
        loop {
            match events.next_element() {
                Next::RecordAt(row, time) => task.record(row, Some(time))?,
                Next::Watermark(time) => task.watermark(time)?,
                Next::End => break,
                other => unreachable!("the event stream gave {other:?}"),
            }
        }
        task.finish()?;
        Ok(result.try_recv()?)
    })
}

fn timer_lateness(n: u64, load: Load) -> Result<Samples> {
    let (probe, finished) = Probe::new(n);
    let chain = Stream::pushed().sink("probe", probe).driver();
    let (mut task, _) = LockedTask::start(FairParkingLot, chain)?;
    while load == Load::Busy && finished.get().is_none() {
        task.record((), None)?;
    }
    let samples = finished.wait().clone();
    task.finish()?;
    Ok(samples)
}
