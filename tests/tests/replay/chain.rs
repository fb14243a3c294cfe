//! A chain whose output hangs on timing in every way that a recording covers, and a host that runs it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::task::Waker;

use fastrand::Rng;
use postroom::aggregates::count;
use postroom::{
    Barrier, BoxError, CheckpointId, CheckpointNotice, Context, EventTime, Firing, KeyState,
    KeyedOperator, ManualClock, Next, Operator, Pipeline, RestoreContext, Schedule, Session,
    SnapshotContext, Source, SourceContext, Stream, Task, TaskContext, TaskError, Timer,
};
use postroom_tests::{at, id, ms};

/// Counts up, with a watermark now and then. Where it pauses or goes idle is up to `pauses`.
struct Numbers {
    next: i64,
    end: i64,
    pauses: Rng,
    silent_polls: u32,
}

impl Source for Numbers {
    type Out = i64;

    fn poll_next(&mut self, _: &mut SourceContext<'_>) -> Result<Next<i64>, BoxError> {
        if self.silent_polls > 0 {
            self.silent_polls -= 1;
            return Ok(Next::Pending);
        }
        Ok(match self.pauses.u32(..100) {
            _ if self.next == self.end => Next::End,
            0 => Next::Idle,
            1..10 => Next::Pending,
            10 => {
                self.silent_polls = 10;
                Next::Pending
            }
            _ => {
                self.next += 1;
                let watermark = Next::Watermark(at(self.next - 3));
                if self.next % 13 == 0 { watermark } else { Next::Record(self.next) }
            }
        })
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        Ok(cx.save("next", &self.next)?)
    }

    fn restore(&mut self, cx: &mut RestoreContext<'_>) -> Result<(), BoxError> {
        self.next = cx.load("next")?.unwrap_or(self.next);
        Ok(())
    }
}

pub(crate) type Lines = Rc<RefCell<Vec<String>>>;

/// Writes down all that it sees, with the time, and passes the records on.
pub(crate) struct Witness {
    lines: Lines,
    panics_at: Option<i64>,
    /// Sets a timer at this record, which a restore does not set again.
    forgets_timer_at: Option<i64>,
}

impl Witness {
    fn write(&self, what: String, cx: &TaskContext<'_>) {
        self.lines.borrow_mut().push(format!("{what} at {:?}, {:?}", cx.now(), cx.monotonic()));
    }
}

impl Operator for Witness {
    type In = i64;
    type Out = i64;

    fn open(&mut self, cx: &mut Context<'_, i64>) -> Result<(), BoxError> {
        Ok(cx.set_timer(Schedule::fixed_rate(ms(17), ms(17)), 0).map(drop)?)
    }

    fn on_record(&mut self, number: i64, cx: &mut Context<'_, i64>) -> Result<(), BoxError> {
        assert!(self.panics_at != Some(number), "{number} came at {:?}", cx.now());
        if self.forgets_timer_at == Some(number) {
            cx.set_timer(Schedule::after(ms(100)), 1)?;
        }
        self.write(format!("{number} behind {:?}", cx.watermark()), cx);
        cx.emit(number);
        Ok(())
    }

    fn on_timer(&mut self, timer: &Firing<u64>, cx: &mut Context<'_, i64>) -> Result<(), BoxError> {
        self.write(format!("timer of {:?}", timer.time()), cx);
        Ok(())
    }

    fn snapshot(&mut self, cx: &mut SnapshotContext<'_>) -> Result<(), BoxError> {
        self.lines.borrow_mut().push(format!("barrier {}", cx.id()));
        Ok(())
    }

    fn checkpoint_complete(
        &mut self,
        notice: &CheckpointNotice,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        self.write(format!("complete {}", notice.id()), cx);
        Ok(())
    }

    fn checkpoint_aborted(
        &mut self,
        notice: &CheckpointNotice,
        cx: &mut TaskContext<'_>,
    ) -> Result<(), BoxError> {
        self.write(format!("aborted {}", notice.id()), cx);
        Ok(())
    }
}

/// Passes records on, and writes down the keys that have been quiet for a while.
struct Quiet(Lines);

impl KeyedOperator for Quiet {
    type Key = i64;
    type In = i64;
    type Out = i64;
    type State = postroom::Timestamp;

    fn on_record(
        &mut self,
        number: i64,
        due: &mut KeyState<'_, i64, Self::State>,
        cx: &mut Context<'_, i64>,
    ) -> Result<(), BoxError> {
        let time = cx.now() + ms(9);
        due.set(time).into_iter().for_each(|old| due.cancel_timer(Timer::processing(old)));
        due.set_timer(Timer::processing(time));
        cx.emit(number);
        Ok(())
    }

    fn on_timer(
        &mut self,
        _: Timer,
        due: &mut KeyState<'_, i64, Self::State>,
        cx: &mut Context<'_, i64>,
    ) -> Result<(), BoxError> {
        self.0.borrow_mut().push(format!("{} is quiet at {:?}", due.key(), cx.now()));
        due.clear();
        Ok(())
    }
}

#[derive(Clone, Default)]
pub(crate) struct Setup {
    /// Decides where the sources pause.
    pub(crate) seed: u64,
    /// How many elements the longer source lacks.
    pub(crate) shortfall: i64,
    pub(crate) panics_at: Option<i64>,
    pub(crate) forgets_timer_at: Option<i64>,
    /// A record that a filter drops.
    pub(crate) drops: Option<i64>,
}

impl Setup {
    pub(crate) fn pipeline(&self) -> (Pipeline, Lines) {
        let Self { seed, shortfall, panics_at, forgets_timer_at, drops } = *self;
        let (lines, mut rng) = (Lines::default(), Rng::with_seed(seed));
        let mut source = |name, end| {
            let time = EventTime::of(|n: &i64| at(*n)).disorder(ms(5)).idle_after(ms(8));
            let numbers = Numbers { next: 0, end, pauses: rng.fork(), silent_polls: 0 };
            Stream::from_source(numbers, time.advance_when_silent(ms(12))).named(name)
        };
        let out = Rc::clone(&lines);
        let pipeline = source("long", 400 - shortfall)
            .union(source("short", 150))
            .filter(move |number| Some(*number) != drops)
            .process("witness", Witness { lines: Rc::clone(&lines), panics_at, forgets_timer_at })
            .key_by(|number| number % 7)
            .process("quiet", Quiet(Rc::clone(&lines)))
            .key_by(|number| number % 5)
            .window(Session::with_gap(ms(7)))
            .with_late_records()
            .aggregate("sessions", count())
            .for_each("out", move |result| {
                out.borrow_mut().push(format!("{result:?}"));
                Ok(())
            });
        (pipeline.boxed(), lines)
    }
}

type Snapshots = BTreeMap<CheckpointId, Vec<u8>>;

/// A task that records, stepped by hand, with barriers and notices from its host.
pub(crate) struct Host {
    pub(crate) task: Task,
    clock: ManualClock,
    rng: Rng,
    lines: Lines,
    snapshots: Rc<RefCell<Snapshots>>,
    barriers: u64,
}

impl Host {
    pub(crate) fn new(setup: &Setup, max_bytes: usize, restore: Option<Vec<u8>>) -> Self {
        let ((pipeline, lines), clock) = (setup.pipeline(), ManualClock::new());
        let snapshots = Rc::<RefCell<Snapshots>>::default();
        let kept = Rc::clone(&snapshots);
        let pipeline =
            restore.into_iter().fold(pipeline, Pipeline::restore).on_snapshot(move |it| {
                kept.borrow_mut().insert(it.id(), it.into_bytes());
                Ok(())
            });
        let task = pipeline.clock(clock.clock()).record(max_bytes).build().unwrap();
        let rng = Rng::with_seed(!setup.seed);
        Self { task, clock, rng, lines, snapshots, barriers: 0 }
    }

    /// Takes this many turns, or fewer if the task ends. Returns whether it has.
    pub(crate) fn run(&mut self, turns: usize) -> Result<bool, TaskError> {
        for _ in 0..turns {
            self.clock.advance(std::time::Duration::from_micros(self.rng.u64(..6000)));
            if self.task.step(Waker::noop())?.report().is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(crate) fn barrier(&mut self) -> CheckpointId {
        self.barriers += 1;
        self.task.handle().barrier(Barrier::new(id(self.barriers)));
        id(self.barriers)
    }

    /// Takes a checkpoint, and returns its snapshot.
    pub(crate) fn checkpoint(&mut self) -> Vec<u8> {
        let id = self.barrier();
        self.run(2).unwrap();
        self.task.handle().checkpoint_complete(id);
        self.snapshots.borrow()[&id].clone()
    }

    pub(crate) fn recording(&self) -> Vec<u8> {
        self.task.handle().recording().unwrap()
    }

    /// What was written after a checkpoint's barrier, or else all.
    pub(crate) fn lines_since(&self, checkpoint: Option<CheckpointId>) -> Vec<String> {
        let lines = self.lines.borrow();
        let barrier = checkpoint.map(|id| format!("barrier {id}"));
        let start = lines.iter().position(|line| Some(line) == barrier.as_ref());
        lines[start.map_or(0, |place| place + 1)..].to_vec()
    }
}
