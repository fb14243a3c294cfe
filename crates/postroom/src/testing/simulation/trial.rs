//! One seed's run of a job, from its first start until it has finished.
//!
//! Faults strike for about as many steps as the job needs with none. Then all is calm, and it must
//! finish.

use std::ops::RangeInclusive;
use std::task::Waker;
use std::time::Duration;

use fastrand::Rng;
use postroom_mailbox::{ManualClock, Panicked, Timestamp};

use super::process::{Actor, Process};
use super::store::Unreliable;
use super::world::{INJECTED, Shared, World};
use super::{Fault, Run, Scenario, SimulatedSink, SimulationError};
use crate::checkpoint::{CheckpointError, Checkpoints, MemoryStore};
use crate::job::{Job, Restarts};
use crate::runtime::TaskError;
use crate::task::Outcome;

/// A job that needs many times more steps than this with no fault is taken never to end.
pub(super) const LONGEST_REFERENCE: u64 = 200_000;
const MOST_TASKS: usize = 4;
/// The clock starts here, in 2001, so that it can be set back.
const START: Timestamp = Timestamp::from_millis(1_000_000_000_000);

/// What a seed fixes for a whole run, so that some runs have much of each.
struct Weather {
    faults: Vec<Fault>,
    /// The most records in a turn, and elements in a lane.
    budget: u32,
    lanes: usize,
    /// The chance in 16 that an actor which can go on gets the next turn too.
    stickiness: u8,
    /// How many faults there would be if the job lasted until the calm.
    strikes: u64,
}

pub(super) struct Trial<'a, T> {
    build: &'a dyn Fn(&Scenario<T>) -> Job,
    seed: Option<u64>,
    rng: Rng,
    weather: Weather,
    world: Shared<World>,
    scenario: Scenario<T>,
    clock: ManualClock,
    store: MemoryStore,
    step: u64,
    /// The step at which faults stop.
    calm: u64,
    /// Unless the process was started in the calm, when only a hang outlasts the default timeout.
    may_time_out: bool,
    /// What is held up, and until which step. `None` is the sink.
    delays: Vec<(Option<Actor>, u64)>,
    story: Vec<String>,
}

/// Small numbers are as likely as large ones.
fn any_scale(rng: &mut Rng, powers: RangeInclusive<u32>) -> u64 {
    let power = rng.u32(powers);
    rng.u64(1 << power..2 << power)
}

impl<'a, T> Trial<'a, T> {
    /// With no seed there is one task in each group, and every turn has one record.
    pub(super) fn new(
        build: &'a dyn Fn(&Scenario<T>) -> Job,
        seed: Option<u64>,
        faults: &[Fault],
    ) -> Self {
        let mut rng = Rng::with_seed(seed.unwrap_or(0));
        let faults = faults.iter().copied().filter(|_| rng.u8(..4) > 0).collect();
        let (budget, lanes) =
            (any_scale(&mut rng, 0..=4) as u32, any_scale(&mut rng, 0..=5) as usize);
        let weather = Weather {
            faults,
            budget: seed.map_or(1, |_| budget),
            lanes,
            stickiness: rng.u8(..16),
            strikes: any_scale(&mut rng, 2..=6),
        };
        let world = Shared::new(World {
            rng: rng.fork(),
            store_calls_to_fail: 0,
            writes_to_fail: 0,
            commits_to_fail: 0,
            stalled: None,
        });
        let tasks = seed.map_or(1, |_| rng.usize(1..=MOST_TASKS));
        let (scenario, clock) =
            (Scenario { tasks, sink: SimulatedSink::new(world.clone()) }, ManualClock::new());
        clock.set(START);
        let (store, delays, story) = (MemoryStore::new(), Vec::new(), Vec::new());
        Self {
            build,
            seed,
            rng,
            weather,
            world,
            scenario,
            clock,
            store,
            step: 0,
            calm: 0,
            may_time_out: false,
            delays,
            story,
        }
    }

    /// `steps` is what the job needs with no fault. Returns how many it took too.
    pub(super) fn run(mut self, steps: u64) -> Result<(Run<T>, u64), SimulationError> {
        self.calm = self.seed.map_or(0, |_| steps * 2 + 200);
        loop {
            let lived = Panicked::catch(|| self.live(steps));
            match lived.unwrap_or_else(|panic| Err(panic.to_string())) {
                Ok(true) => break,
                Ok(false) => {}
                Err(problem) => {
                    return Err(SimulationError { seed: self.seed, problem, story: self.story });
                }
            }
        }
        let outputs = std::mem::take(&mut self.scenario.sink.ledger.lock().committed);
        Ok((Run { outputs, story: self.story }, self.step))
    }

    fn tell(&mut self, what: impl std::fmt::Display) {
        self.story.push(format!("step {}: {what}", self.step));
    }

    fn start(&mut self) -> Result<Process, String> {
        let rng = &mut self.rng;
        if self.weather.faults.contains(&Fault::Rescale) {
            self.scenario.tasks = rng.usize(1..=MOST_TASKS);
        }
        let store = Unreliable(self.store.clone(), self.world.clone());
        let mut checkpoints =
            Checkpoints::in_store(store).every(Duration::MAX).tolerate_failures(rng.u32(..3) * 5);
        self.may_time_out = self.step < self.calm;
        // The mail of periodic checkpoints would make up for a lost wake-up, so some starts have none.
        if self.may_time_out && rng.u8(..8) > 0 {
            let [every, timeout] =
                [0..=6, 6..=13].map(|it| Duration::from_millis(any_scale(rng, it)));
            checkpoints = checkpoints.every(every).timeout(timeout);
        }
        let mut job = (self.build)(&self.scenario);
        job.checkpoints(checkpoints).clock(self.clock.clock()).limit_lanes(self.weather.lanes);
        job.restarts = rng.bool().then(|| {
            Restarts::up_to(3).back_off(Duration::from_millis(5), Duration::from_millis(20))
        });
        self.tell(format!("start, with `Scenario::tasks` at {}", self.scenario.tasks));
        Process::start(job).map_err(|error| error.to_string())
    }

    /// Runs one process. Returns whether the job has finished.
    fn live(&mut self, steps: u64) -> Result<bool, String> {
        let (mut process, mut last, mut runnable) = (self.start()?, Actor::Supervisor, Vec::new());
        while self.step < self.calm + steps * 50 + 100_000 {
            self.step += 1;
            if self.step < self.calm {
                self.clock.advance(Duration::from_micros(self.rng.u64(..1000)));
                if self.rng.u64(..self.calm) < self.weather.strikes && self.strike(&mut process) {
                    return Ok(false);
                }
            }
            runnable.clear();
            runnable.extend(
                process
                    .runnable()
                    .filter(|it| self.delays.iter().all(|(held, _)| *held != Some(*it))),
            );
            self.end_delays(runnable.is_empty() && self.step >= self.calm);
            let stays = runnable.contains(&last) && self.rng.u8(..16) < self.weather.stickiness;
            let Some(actor) =
                (if stays { Some(last) } else { self.rng.choice(runnable.iter().copied()) })
            else {
                if self.delays.is_empty() && !self.pass_time(&process) {
                    break;
                }
                continue;
            };
            last = actor;
            let exit = process.step(actor, self.rng.u32(1..=self.weather.budget));
            process
                .supervisor
                .recovered_from
                .take()
                .map_or(Ok(()), |it| self.excuse("restart", &it))?;
            match exit {
                Some(Ok(report)) => {
                    self.tell(format_args!("{:?}", report.outcome()));
                    return Ok(report.outcome() == Outcome::Finished);
                }
                Some(Err(error)) => return self.excuse("failure", &error).map(|()| false),
                None => {}
            }
        }
        Err(format!("the job does not finish:\n{}", process.handle.status()))
    }

    /// Lets time pass until there is something to do. Returns whether there ever is.
    fn pass_time(&self, process: &Process) -> bool {
        if process.runnable().next().is_some() {
            return true;
        }
        // A checkpoint's timeout would break a deadlock, and so hide it.
        let needs_task = process.supervisor.is_checkpointing();
        while let Some(wait) = self.clock.until_next_timer() {
            self.clock.advance(wait);
            if !needs_task || process.runnable().any(|it| matches!(it, Actor::Task(_))) {
                return true;
            }
        }
        false
    }

    fn excuse(&mut self, what: &str, error: &TaskError) -> Result<(), String> {
        fn is_timeout(error: &CheckpointError) -> bool {
            match error {
                CheckpointError::OutcomeUnknown { cause, .. } => is_timeout(cause),
                CheckpointError::StoreTimedOut { .. } | CheckpointError::BarrierTimedOut { .. } => {
                    true
                }
                _ => false,
            }
        }
        let timed_out = self.may_time_out && error.cause().downcast_ref().is_some_and(is_timeout);
        if !timed_out && !error.cause().to_string().contains(INJECTED) {
            return Err(error.to_string());
        }
        self.tell(format_args!("{what} after: {error}"));
        Ok(())
    }

    /// Returns whether the process has crashed.
    fn strike(&mut self, process: &mut Process) -> bool {
        let rng = &mut self.rng;
        let Some(&fault) = rng.choice(&self.weather.faults) else { return false };
        let (task, until) =
            (rng.usize(..process.tasks().max(1)), self.step + any_scale(rng, 2..=8));
        match fault {
            Fault::Crash => {}
            Fault::Suspend => process.handle.suspend(),
            Fault::Rescale => return false,
            Fault::TaskFailure => self.world.lock().writes_to_fail = 1,
            Fault::SlowTask => self.delays.push((Some(Actor::Task(task)), until)),
            Fault::SlowStore => self.delays.push((Some(Actor::Store), until)),
            Fault::FailingStore => self.world.lock().store_calls_to_fail = rng.u32(1..=3),
            Fault::LostNotice => process.supervisor.lose_notice(task),
            Fault::StalledOutput => {
                let mut world = self.world.lock();
                world.stalled.get_or_insert_default();
                world.commits_to_fail = rng.u32(..3);
                self.delays.push((None, until));
            }
            Fault::ClockStep => {
                let by = Duration::from_millis(any_scale(rng, 4..=22));
                match rng.u8(..3) {
                    0 => self.clock.set(self.clock.now() + by),
                    1 => self.clock.set(self.clock.now() - by),
                    _ => self.clock.advance(by),
                }
            }
        }
        self.tell(format_args!("{fault:?}"));
        fault == Fault::Crash
    }

    fn end_delays(&mut self, all: bool) {
        self.delays.retain(|(_, until)| !all && self.step < *until);
        if self.delays.iter().all(|(held, _)| held.is_some()) {
            let waiting = self.world.lock().stalled.take();
            waiting.into_iter().flatten().for_each(Waker::wake);
        }
    }
}
