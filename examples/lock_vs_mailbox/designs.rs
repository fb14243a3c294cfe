//! Runs one scenario under one design.
//!
//! Each design has a thread for records, one that sleeps until timers are due, and one that sleeps
//! until checkpoints are. Under the lock all three run the operators; under the mailbox the last two
//! only post mail.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use postroom::{
    Barrier, BoxError, Chain, CheckpointId, EventTime, Next, Pipeline, Source, SourceContext,
    Stream,
};
use postroom_lock::{FairParkingLot, Lock, LockedTask, ParkingLot, StdMutex};

use crate::scenario::{CHECKPOINT_PERIOD, KEYS, Scenario};
use crate::sink::Sink;
use crate::trace::Trace;
use crate::work::Work;

#[derive(Clone, Copy)]
pub(crate) enum Design {
    Mailbox,
    Std,
    ParkingLot,
    Fair,
}

impl Design {
    pub(crate) const ALL: [Self; 4] = [Self::Mailbox, Self::Std, Self::ParkingLot, Self::Fair];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Mailbox => "mailbox",
            Self::Std => "std lock",
            Self::ParkingLot => "parking_lot",
            Self::Fair => "fair parking_lot",
        }
    }

    pub(crate) fn run(self, scenario: Scenario, length: Duration) -> Result<Trace, BoxError> {
        let ((on_ticked, ticked), (on_close, trace)) = (mpsc::channel(), mpsc::channel());
        let (origin, stop) = (Instant::now(), Arc::new(AtomicBool::new(false)));
        let job = Job {
            input: Input { count: 0, stop: Arc::clone(&stop) },
            work: Work::new(scenario, origin, length, on_ticked, on_close),
            sink: Sink::new(scenario.when_full, origin),
        };
        let plan = Plan { origin, length, ticked };
        // The input stops on time, however far behind the checkpoints are.
        let stopper = thread::spawn(move || {
            sleep_until(origin + length);
            stop.store(true, Relaxed);
            origin.elapsed()
        });
        match self {
            Self::Mailbox => under_mailbox(job, &plan),
            Self::Std => under_lock(StdMutex, job, &plan),
            Self::ParkingLot => under_lock(ParkingLot, job, &plan),
            Self::Fair => under_lock(FairParkingLot, job, &plan),
        }?;
        Ok(Trace { length: stopper.join().expect("it only sleeps"), ..trace.recv()? })
    }
}

fn under_mailbox(Job { input, work, sink }: Job, plan: &Plan) -> Result<(), BoxError> {
    let (taken, snapshots) = mpsc::channel();
    let task = postroom::spawn("mailbox", || {
        chain(Stream::from_source(input, EventTime::given()), work, sink)
            .on_snapshot(move |snapshot| Ok(taken.send(snapshot)?))
            .build()
    })?;
    plan.follow(|barrier| {
        task.barrier(barrier);
        drop(snapshots.recv());
    });
    task.finish();
    task.join()?;
    Ok(())
}

fn under_lock(lock: impl Lock, job: Job, plan: &Plan) -> Result<(), BoxError> {
    let Job { mut input, work, sink } = job;
    let chain = chain(Stream::pushed(), work, sink).driver();
    let (mut task, mut checkpointer) = LockedTask::start(lock, chain)?;
    let data = thread::spawn(move || {
        input.try_for_each(|record| task.record(record, None)).map(|()| task)
    });
    plan.follow(|barrier| drop(checkpointer.checkpoint(barrier)));
    Ok(data.join().expect("the driver catches panics")?.finish()?)
}

struct Job {
    input: Input,
    work: Work,
    sink: Sink,
}

fn chain<C: Chain<u64>>(
    input: Stream<u64, C>,
    work: Work,
    sink: Sink,
) -> Pipeline<impl Chain<Infallible, In = C::In>> {
    input.key_by(|record| record % KEYS).process("work", work).sink("sink", sink)
}

struct Plan {
    origin: Instant,
    length: Duration,
    ticked: mpsc::Receiver<()>,
}

impl Plan {
    /// Takes each checkpoint when it is due or, if later, when the one before is whole. Then waits
    /// for the last tick, so that nothing goes unmeasured for being late.
    fn follow(&self, mut checkpoint: impl FnMut(Barrier)) {
        for id in (1..).take_while(|&id| CHECKPOINT_PERIOD * id < self.length) {
            sleep_until(self.origin + CHECKPOINT_PERIOD * id);
            checkpoint(Barrier::new(CheckpointId::new(id.into())));
        }
        // If the task has failed, its error is on the way to the caller.
        _ = self.ticked.recv();
        sleep_until(self.origin + self.length);
    }
}

fn sleep_until(time: Instant) {
    thread::sleep(time.saturating_duration_since(Instant::now()));
}

/// Counts up until it is stopped.
struct Input {
    count: u64,
    stop: Arc<AtomicBool>,
}

impl Iterator for Input {
    type Item = u64;

    #[inline]
    fn next(&mut self) -> Option<u64> {
        self.count += 1;
        (!self.stop.load(Relaxed)).then_some(self.count)
    }
}

impl Source for Input {
    type Out = u64;

    /// It never ends by itself, because late ticks and checkpoints must still run.
    #[inline]
    fn poll_next(&mut self, _: &mut SourceContext<'_>) -> Result<Next<u64>, BoxError> {
        Ok(self.next().map_or(Next::Pending, Next::Record))
    }
}
