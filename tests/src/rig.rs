//! A task on the test's thread, with inputs, a manual clock and a collecting sink.
//!
//! An idle task is stepped again only once its waker has been woken, so every test that uses the
//! rig also checks that no wake-up is lost.

use std::convert::Infallible;
use std::time::Instant;

use postroom::{
    Chain, Checkpoints, Element, EventTime, Handle, InputSender, ManualClock, Pipeline, Reply,
    ReplyError, Report, Snapshot, Stream, Task, TaskError, TimeOf,
};

use crate::{Collect, Log, PATIENCE, Wakes, ms};

/// More turns than any test needs, so that a task that never rests fails instead of hanging.
const MOST_TURNS: usize = 1_000_000;

/// How a [`Rig`] is built: with one input and no snapshots, unless told otherwise.
#[derive(Debug)]
pub struct Setup {
    inputs: usize,
    capacity: usize,
    snapshots: bool,
    restore: Option<Vec<u8>>,
    checkpoints: Option<Checkpoints>,
}

impl Default for Setup {
    fn default() -> Self {
        Self { inputs: 1, capacity: 16_384, snapshots: false, restore: None, checkpoints: None }
    }
}

impl Setup {
    /// How many inputs the task has.
    pub fn inputs(self, inputs: usize) -> Self {
        Self { inputs, ..self }
    }

    /// How many elements each input holds.
    pub fn capacity(self, capacity: usize) -> Self {
        Self { capacity, ..self }
    }

    /// Keeps the task's snapshots.
    pub fn snapshots(self) -> Self {
        Self { snapshots: true, ..self }
    }

    /// Starts from a snapshot.
    pub fn restore(self, snapshot: Snapshot) -> Self {
        Self { restore: Some(snapshot.into_bytes()), ..self }
    }

    /// Has the task take its own checkpoints.
    pub fn checkpoints(self, checkpoints: Checkpoints) -> Self {
        Self { checkpoints: Some(checkpoints), ..self }
    }

    /// Puts `chain` between the inputs and the sink, with event time as it is sent.
    pub fn build<T: 'static, C: Chain<T, In = Infallible>>(
        self,
        chain: impl FnOnce(Stream<i64>) -> Stream<T, C>,
    ) -> Rig<T> {
        self.build_timed(EventTime::given(), chain)
    }

    /// Like [`build`](Self::build), with a choice of event time.
    pub fn build_timed<T: 'static, C: Chain<T, In = Infallible>>(
        self,
        time: EventTime<impl TimeOf<i64>>,
        chain: impl FnOnce(Stream<i64>) -> Stream<T, C>,
    ) -> Rig<T> {
        let (senders, inputs): (Vec<_>, Vec<_>) =
            (0..self.inputs).map(|_| postroom::input(self.capacity)).unzip();
        let mut rig = self.collect(chain(Stream::from_inputs(inputs, time).boxed()));
        rig.inputs = senders;
        rig
    }

    /// Ends a stream that has its own source in the sink.
    pub fn collect<T: 'static>(self, stream: Stream<T, impl Chain<T, In = Infallible>>) -> Rig<T> {
        let out = Collect::default();
        let pipeline = stream.sink("out", out.clone());
        Rig { out, ..self.pipeline(pipeline) }
    }

    /// Takes a stream that has its own source and sink.
    pub fn pipeline<T>(
        self,
        pipeline: Pipeline<impl Chain<Infallible, In = Infallible>>,
    ) -> Rig<T> {
        self.try_pipeline(pipeline).unwrap()
    }

    /// Like [`pipeline`](Self::pipeline).
    ///
    /// # Errors
    /// If the task cannot be built.
    pub fn try_pipeline<T>(
        self,
        pipeline: Pipeline<impl Chain<Infallible, In = Infallible>>,
    ) -> Result<Rig<T>, TaskError> {
        let (clock, snapshots) = (ManualClock::new(), Log::default());
        let mut pipeline = pipeline.name("rig").clock(clock.clock());
        if self.snapshots {
            let snapshots = snapshots.clone();
            pipeline = pipeline.on_snapshot(move |snapshot| {
                snapshots.push(snapshot);
                Ok(())
            });
        }
        let pipeline = self.checkpoints.into_iter().fold(pipeline, Pipeline::checkpoints);
        let task = self.restore.into_iter().fold(pipeline, Pipeline::restore).build()?;
        Ok(Rig {
            inputs: Vec::new(),
            handle: task.handle(),
            task,
            clock,
            out: Collect::default(),
            snapshots,
            wakes: Wakes::default(),
            idle: false,
        })
    }
}

/// A stepped task, and all that is around it.
#[derive(Debug)]
pub struct Rig<T = i64> {
    /// The senders of its inputs.
    pub inputs: Vec<InputSender<i64>>,
    /// Its handle.
    pub handle: Handle,
    /// Its clock.
    pub clock: ManualClock,
    /// Its sink, named `out`.
    pub out: Collect<T>,
    /// The snapshots that it has taken.
    pub snapshots: Log<Snapshot>,
    task: Task,
    wakes: Wakes,
    idle: bool,
}

impl<T> Rig<T> {
    /// Queues elements in an input, without running the task.
    #[track_caller]
    pub fn send(
        &mut self,
        input: usize,
        elements: impl IntoIterator<Item = Element<i64>>,
    ) -> &mut Self {
        for element in elements {
            self.inputs[input].try_send_element(element).unwrap();
        }
        self
    }

    /// Whether the task is idle, and has not been woken.
    pub fn is_asleep(&mut self) -> bool {
        self.idle &= !self.wakes.take();
        self.idle
    }

    /// Runs one turn, unless the task is asleep. Returns its report if it has ended.
    ///
    /// # Errors
    /// If the task fails.
    pub fn step(&mut self) -> Result<Option<Report>, TaskError> {
        if self.is_asleep() {
            return Ok(None);
        }
        let step = self.task.step(&self.wakes.waker())?;
        self.idle = step.is_idle();
        Ok(step.report().cloned())
    }

    /// Runs the task until it is asleep or has ended.
    ///
    /// # Errors
    /// If the task fails.
    #[track_caller]
    pub fn try_run(&mut self) -> Result<Option<Report>, TaskError> {
        for _ in 0..MOST_TURNS {
            let report = self.step()?;
            if report.is_some() || self.is_asleep() {
                return Ok(report);
            }
        }
        panic!("the task never rests");
    }

    /// Runs the task until it is asleep.
    #[track_caller]
    pub fn run(&mut self) -> &mut Self {
        assert_eq!(self.try_run().unwrap(), None, "the task has ended");
        self
    }

    /// Runs the task, which must end.
    #[track_caller]
    pub fn report(&mut self) -> Report {
        self.try_run().unwrap().expect("the task has not ended")
    }

    /// Runs the task, which must fail.
    #[track_caller]
    pub fn error(&mut self) -> TaskError {
        self.try_run().expect_err("the task has not failed")
    }

    /// Runs the task until `done`, and blocks while it is asleep. Whatever else can make `done`
    /// true must unpark this thread.
    #[track_caller]
    pub fn until(&mut self, mut done: impl FnMut(&Self) -> bool) -> &mut Self {
        let start = Instant::now();
        while !done(self) {
            if self.is_asleep() {
                std::thread::park_timeout(PATIENCE);
            } else if let Some(end) = self.step().transpose() {
                assert!(done(self), "the task has ended: {end:?}");
            }
            assert!(start.elapsed() < PATIENCE, "it never happened");
        }
        self
    }

    /// Runs the task until `reply` comes.
    ///
    /// # Errors
    /// If the reply is one.
    #[track_caller]
    pub fn wait<R>(&mut self, reply: Reply<R>) -> Result<R, ReplyError> {
        self.until(|_| reply.is_ready());
        reply.wait()
    }

    /// Runs the task until it ends, however long it sleeps.
    ///
    /// # Errors
    /// If the task fails.
    #[track_caller]
    pub fn end(&mut self) -> Result<Report, TaskError> {
        self.wait(self.handle.exit()).unwrap()
    }

    /// Runs what has been sent, and takes a checkpoint of it.
    ///
    /// # Errors
    /// If the checkpoint fails.
    #[track_caller]
    pub fn checkpoint(&mut self) -> Result<u64, ReplyError> {
        let reply = self.run().handle.checkpoint();
        self.wait(reply).map(|id| id.get())
    }

    /// Lets time pass a millisecond at a time, running the task after each.
    #[track_caller]
    pub fn pass(&mut self, millis: u64) -> &mut Self {
        for _ in 0..millis {
            self.clock.advance(ms(1));
            self.run();
        }
        self
    }

    /// Takes all that has reached the sink.
    pub fn outputs(&self) -> Vec<Element<T>> {
        self.out.log.take()
    }

    /// Takes all that has reached the sink, and returns the records.
    pub fn records(&self) -> Vec<T> {
        self.out.records()
    }

    /// Takes the snapshots so far, and returns their ids.
    pub fn snapshot_ids(&self) -> Vec<u64> {
        self.snapshots.take().iter().map(|snapshot| snapshot.id().get()).collect()
    }

    /// Takes the only snapshot so far.
    #[track_caller]
    pub fn snapshot(&self) -> Snapshot {
        let mut snapshots = self.snapshots.take();
        assert_eq!(snapshots.len(), 1, "the number of snapshots");
        snapshots.remove(0)
    }
}
