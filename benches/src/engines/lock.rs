//! postroom's operators behind a checkpoint lock, with this thread as the data thread.
//!
//! `lock` uses parking_lot's fair mutex, under which a busy data thread cannot keep the timer thread
//! out. The other two mutexes run on request.

use anyhow::Result;
use postroom::{Chain, Next, Stream};
use postroom_lock::{FairParkingLot, Lock, LockedTask, ParkingLot, StdMutex};

use super::{Engine, Runner};
use crate::events::Row;
use crate::lateness::{self, Load, Probe, Samples};
use crate::operators::{Digest, Events, Inactivity, Job, RunningSum, WindowSum};
use crate::run::Run;
use crate::workload::{KEYED_SUM_KEYS, TIMERS_KEYS, WINDOW_KEYS, Workload};

pub(super) const ENGINE: Engine =
    Engine { name: "lock", by_default: true, runner: runner::<FairParkingLot> };
pub(super) const UNFAIR: Engine =
    Engine { name: "lock-unfair", by_default: false, runner: runner::<ParkingLot> };
pub(super) const STD: Engine =
    Engine { name: "lock-std", by_default: false, runner: runner::<StdMutex> };

fn runner<L: Lock + Default>(workload: Workload) -> Option<Runner> {
    // Jobs are applied here, because only a named job's chain is known to be `Send`.
    Some(Runner::InProcess(match workload {
        Workload::KeyedSum => |n| task::<L, KEYED_SUM_KEYS>(n, RunningSum::apply(Stream::pushed())),
        Workload::Window => |n| task::<L, WINDOW_KEYS>(n, WindowSum::apply(Stream::pushed())),
        Workload::Timers => |n| task::<L, TIMERS_KEYS>(n, Inactivity::apply(Stream::pushed())),
        Workload::TimerLateness => |n| lateness::run(n, timer_lateness::<L>),
        _ => return None,
    }))
}

fn task<L: Lock + Default, const KEYS: u64>(
    n: u64,
    job: Stream<Row, impl Chain<Row, In = Row> + Send>,
) -> Result<Run> {
    Run::ticking(n, || {
        let (digest, result) = Digest::new();
        let (mut task, _) = LockedTask::start(L::default(), job.sink("checksum", digest).driver())?;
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

fn timer_lateness<L: Lock + Default>(n: u64, load: Load) -> Result<Samples> {
    let (probe, finished) = Probe::new(n, load);
    let chain = Stream::pushed().sink("probe", probe).driver();
    let (mut task, _) = LockedTask::start(L::default(), chain)?;
    while load == Load::Busy && finished.get().is_none() {
        task.record((), None)?;
    }
    let samples = finished.wait().clone();
    task.finish()?;
    Ok(samples)
}
