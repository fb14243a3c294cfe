//! Builds the tasks, and gives them input, time and barriers.

use std::sync::mpsc;
use std::time::Duration;

use postroom::host::KeyRouter;
use postroom::{
    BoxError, CheckpointId, Element, EventTime, Handle, InputSender, ManualClock, Snapshot, Stream,
};

use crate::coordinator::Coordinator;
use crate::operators::{Batch, Results};
use crate::plan::{self, Step};
use crate::scheduler::Scheduler;

const TICK: Duration = Duration::from_millis(10);
const TICKS_PER_CHECKPOINT: u64 = 10;

pub(crate) struct Engine {
    tick: u64,
    /// The tasks know no other time, so the run is the same however fast the machine is.
    clock: ManualClock,
    router: KeyRouter,
    inputs: Vec<InputSender<Batch>>,
    handles: Vec<Handle>,
    snapshots: mpsc::Receiver<(usize, Snapshot)>,
    scheduler: Scheduler,
    coordinator: Coordinator,
    /// Stored, but the tasks have not heard: notices take a tick to travel.
    complete: Option<CheckpointId>,
}

impl Engine {
    pub(crate) fn start(
        plan: &[Step],
        results: &Results,
        coordinator: Coordinator,
    ) -> Result<Self, BoxError> {
        let from = coordinator.latest();
        let (tick, clock) = (from.map_or(0, |it| it.tick), ManualClock::new());
        clock.advance(TICK * u32::try_from(tick)?);

        let (hand_in, snapshots) = mpsc::channel();
        let (mut inputs, mut built) = (Vec::new(), Vec::new());
        for index in 0..coordinator.tasks() {
            let ((sender, input), hand_in) = (postroom::input(16), hand_in.clone());
            let batches = Stream::from_inputs([input], EventTime::given()).boxed();
            let mut pipeline = plan::apply(plan, batches)
                .sink("publish", results.sink(index))
                .name(format!("task {index}"))
                .clock(clock.clock())
                .on_snapshot(move |snapshot| Ok(hand_in.send((index, snapshot))?));
            if let Some(checkpoint) = from {
                pipeline = pipeline.restore(checkpoint.snapshots[&index].clone());
            }
            inputs.push(sender);
            built.push(pipeline.build()?);
        }
        Ok(Self {
            tick,
            clock,
            router: KeyRouter::default(),
            inputs,
            handles: built.iter().map(|task| task.handle()).collect(),
            snapshots,
            scheduler: Scheduler::new(built),
            coordinator,
            complete: None,
        })
    }

    pub(crate) fn tick(&self) -> u64 {
        self.tick
    }

    /// Splits a batch among the tasks by key, and lets one tick pass.
    pub(crate) fn run_tick(&mut self, batch: Batch) -> Result<(), BoxError> {
        self.announce()?;
        let mut parts = vec![Batch::new(); self.inputs.len()];
        for row in batch {
            parts[self.router.task_of(&row.0, self.inputs.len())?].push(row);
        }
        for (task, part) in parts.into_iter().enumerate().filter(|(_, part)| !part.is_empty()) {
            self.carry(task, &Element::Record(part, None))?;
        }
        self.let_pass(TICK)?;
        self.tick += 1;
        if self.tick.is_multiple_of(TICKS_PER_CHECKPOINT) { self.checkpoint() } else { Ok(()) }
    }

    /// Jumps from timer to timer until none is left, and commits what they emitted.
    pub(crate) fn run_out(&mut self) -> Result<(), BoxError> {
        while let Some(time) = self.clock.until_next_timer() {
            self.let_pass(time)?;
        }
        self.checkpoint()?;
        self.announce()
    }

    /// Loses the tasks, and any notice on its way to them.
    pub(crate) fn crash(self) -> Coordinator {
        self.coordinator
    }

    fn let_pass(&mut self, time: Duration) -> Result<(), BoxError> {
        self.scheduler.run_until_idle()?;
        self.clock.advance(time);
        Ok(self.scheduler.run_until_idle()?)
    }

    fn checkpoint(&mut self) -> Result<(), BoxError> {
        let barrier = Element::Barrier(self.coordinator.begin(self.tick));
        (0..self.inputs.len()).try_for_each(|task| self.carry(task, &barrier))?;
        self.scheduler.run_until_idle()?;
        for (task, snapshot) in self.snapshots.try_iter() {
            self.complete = self.coordinator.acknowledge(task, snapshot).or(self.complete);
        }
        Ok(())
    }

    fn announce(&mut self) -> Result<(), BoxError> {
        if let Some(id) = self.complete.take() {
            self.handles.iter().for_each(|handle| handle.checkpoint_complete(id));
        }
        Ok(self.scheduler.run_until_idle()?)
    }

    /// Stands for the engine's network, which knows only bytes. Barriers travel with the records.
    fn carry(&self, task: usize, element: &Element<Batch>) -> Result<(), BoxError> {
        let bytes = serde_json::to_vec(element)?;
        // There is room: the tasks are run until idle after each element that they are sent.
        Ok(self.inputs[task].try_send_element(serde_json::from_slice(&bytes)?)?)
    }
}
