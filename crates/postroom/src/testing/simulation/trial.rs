//! One seed's run of a job, from its first start until it has finished.
//!
//! Faults are injected for about twice as many steps as the job needs with none. Then they stop,
//! and the job must finish.

use std::ops::RangeInclusive;
use std::sync::Mutex;
use std::task::Waker;
use std::time::Duration;

use fastrand::Rng;
use postroom_mailbox::{ManualClock, Panicked, Timestamp};

use super::faults::{ActiveFaults, Fault, INJECTED, Shared};
use super::outcome::{Run, SimulationError};
use super::process::{Actor, Process};
use super::scenario::Scenario;
use super::sink::SimulatedSink;
use super::store::Unreliable;
use crate::checkpoint::{CheckpointError, Checkpoints, MemoryStore};
use crate::job::{Job, Restarts};
use crate::runtime::TaskError;
use crate::sync::lock;
use crate::task::Outcome;

/// A job that needs many times more steps than this with no fault is taken never to end.
pub(super) const LONGEST_REFERENCE: u64 = 200_000;
const MOST_TASKS: usize = 4;
/// The clock starts here, in 2001, so that it can be set back.
const START: Timestamp = Timestamp::from_millis(1_000_000_000_000);

/// The settings that a seed draws once for a whole run, so that runs reach different extremes.
struct Profile {
    kinds: Vec<Fault>,
    /// The most records in a turn, and elements in a lane.
    budget: u32,
    lanes: usize,
    /// The chance in 16 that an actor which can go on gets the next turn too.
    stickiness: u8,
    /// How many faults there would be if the job lasted until faults end.
    fault_count: u64,
}

pub(super) struct Trial<'a, T> {
    build: &'a dyn Fn(&Scenario<T>) -> Job,
    seed: Option<u64>,
    rng: Rng,
    profile: Profile,
    faults: Shared<ActiveFaults>,
    scenario: Scenario<T>,
    clock: ManualClock,
    store: MemoryStore,
    step: u64,
    /// The step at which faults stop.
    faults_end: u64,
    /// Whether a checkpoint may time out. A process that starts after faults end has the default
    /// timeout, which only a hang exceeds.
    may_time_out: bool,
    /// What is held up, and until which step. `None` is the sink.
    delays: Vec<(Option<Actor>, u64)>,
    story: Vec<String>,
}

/// A random number whose power of two is uniform, so small numbers are as likely as large ones.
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
        let kinds = faults.iter().copied().filter(|_| rng.u8(..4) > 0).collect();
        let (budget, lanes) =
            (any_scale(&mut rng, 0..=4) as u32, any_scale(&mut rng, 0..=5) as usize);
        let profile = Profile {
            kinds,
            budget: seed.map_or(1, |_| budget),
            lanes,
            stickiness: rng.u8(..16),
            fault_count: any_scale(&mut rng, 2..=6),
        };
        let faults = Shared::new(Mutex::new(ActiveFaults {
            rng: rng.fork(),
            store_calls_to_fail: 0,
            writes_to_fail: 0,
            commits_to_fail: 0,
            stalled: None,
        }));
        let tasks = seed.map_or(1, |_| rng.usize(1..=MOST_TASKS));
        let (scenario, clock) =
            (Scenario { tasks, sink: SimulatedSink::new(faults.clone()) }, ManualClock::new());
        clock.set(START);
        let (store, delays, story) = (MemoryStore::new(), Vec::new(), Vec::new());
        Self {
            build,
            seed,
            rng,
            profile,
            faults,
            scenario,
            clock,
            store,
            step: 0,
            faults_end: 0,
            may_time_out: false,
            delays,
            story,
        }
    }

    /// Runs the job until it finishes, and returns the run and its number of steps. `steps` is the
    /// number that the job needs with no fault.
    pub(super) fn run(mut self, steps: u64) -> Result<(Run<T>, u64), SimulationError> {
        self.faults_end = self.seed.map_or(0, |_| steps * 2 + 200);
        loop {
            let ended = Panicked::catch(|| self.run_process(steps));
            match ended.unwrap_or_else(|panic| Err(panic.to_string())) {
                Ok(true) => break,
                Ok(false) => {}
                Err(problem) => {
                    return Err(SimulationError::new(self.seed, problem, self.story));
                }
            }
        }
        let outputs = std::mem::take(&mut lock(&self.scenario.sink.ledger).committed);
        Ok((Run { outputs, story: self.story }, self.step))
    }

    fn log(&mut self, what: impl std::fmt::Display) {
        self.story.push(format!("step {}: {what}", self.step));
    }

    fn start(&mut self) -> Result<Process, String> {
        let rng = &mut self.rng;
        if self.profile.kinds.contains(&Fault::Rescale) {
            self.scenario.tasks = rng.usize(1..=MOST_TASKS);
        }
        let store = Unreliable(self.store.clone(), self.faults.clone());
        let mut checkpoints =
            Checkpoints::in_store(store).every(Duration::MAX).tolerate_failures(rng.u32(..3) * 5);
        self.may_time_out = self.step < self.faults_end;
        // The mail of periodic checkpoints would make up for a lost wake-up, so some starts have none.
        if self.may_time_out && rng.u8(..8) > 0 {
            let [every, timeout] =
                [0..=6, 6..=13].map(|it| Duration::from_millis(any_scale(rng, it)));
            checkpoints = checkpoints.every(every).timeout(timeout);
        }
        let mut job = (self.build)(&self.scenario);
        job.checkpoints(checkpoints).clock(self.clock.clock()).limit_lanes(self.profile.lanes);
        if self.profile.kinds.contains(&Fault::Spill) {
            job.state_memory(any_scale(rng, 4..=11) as usize);
        }
        job.restarts = rng.bool().then(|| {
            Restarts::up_to(3).back_off(Duration::from_millis(5), Duration::from_millis(20))
        });
        self.log(format!("start, with `Scenario::tasks` at {}", self.scenario.tasks));
        Process::start(job).map_err(|error| error.to_string())
    }

    /// Runs one process. Returns whether the job has finished.
    fn run_process(&mut self, steps: u64) -> Result<bool, String> {
        let (mut process, mut last, mut runnable) = (self.start()?, Actor::Supervisor, Vec::new());
        while self.step < self.faults_end + steps * 50 + 100_000 {
            self.step += 1;
            if self.step < self.faults_end {
                self.clock.advance(Duration::from_micros(self.rng.u64(..1000)));
                if self.rng.u64(..self.faults_end) < self.profile.fault_count
                    && self.inject_fault(&mut process)
                {
                    return Ok(false);
                }
            }
            runnable.clear();
            runnable.extend(
                process
                    .runnable()
                    .filter(|it| self.delays.iter().all(|(held, _)| *held != Some(*it))),
            );
            self.end_delays(runnable.is_empty() && self.step >= self.faults_end);
            let stays = runnable.contains(&last) && self.rng.u8(..16) < self.profile.stickiness;
            let Some(actor) =
                (if stays { Some(last) } else { self.rng.choice(runnable.iter().copied()) })
            else {
                if self.delays.is_empty() && !self.pass_time(&process) {
                    break;
                }
                continue;
            };
            last = actor;
            let exit = process.step(actor, self.rng.u32(1..=self.profile.budget));
            process
                .supervisor
                .recovered_from
                .take()
                .map_or(Ok(()), |it| self.expect_injected("restart", &it))?;
            match exit {
                Some(Ok(report)) => {
                    self.log(format_args!("{:?}", report.outcome()));
                    return Ok(report.outcome() == Outcome::Finished);
                }
                Some(Err(error)) => return self.expect_injected("failure", &error).map(|()| false),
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

    /// Logs an error that a fault explains, and fails the trial on any other.
    fn expect_injected(&mut self, what: &str, error: &TaskError) -> Result<(), String> {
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
        self.log(format_args!("{what} after: {error}"));
        Ok(())
    }

    /// Injects a random fault. Returns whether it was a crash.
    fn inject_fault(&mut self, process: &mut Process) -> bool {
        let rng = &mut self.rng;
        let Some(&fault) = rng.choice(&self.profile.kinds) else { return false };
        let (task, until) =
            (rng.usize(..process.tasks().max(1)), self.step + any_scale(rng, 2..=8));
        match fault {
            Fault::Crash => {}
            Fault::Suspend => process.handle.suspend(),
            Fault::Rescale | Fault::Spill => return false,
            Fault::TaskFailure => lock(&self.faults).writes_to_fail = 1,
            Fault::SlowTask => self.delays.push((Some(Actor::Task(task)), until)),
            Fault::SlowStore => self.delays.push((Some(Actor::Store), until)),
            Fault::FailingStore => lock(&self.faults).store_calls_to_fail = rng.u32(1..=3),
            Fault::LostNotice => process.supervisor.lose_notice(task),
            Fault::StalledOutput => {
                let mut faults = lock(&self.faults);
                faults.stalled.get_or_insert_default();
                faults.commits_to_fail = rng.u32(..3);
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
        self.log(format_args!("{fault:?}"));
        fault == Fault::Crash
    }

    fn end_delays(&mut self, all: bool) {
        self.delays.retain(|(_, until)| !all && self.step < *until);
        if self.delays.iter().all(|(held, _)| held.is_some()) {
            let waiting = lock(&self.faults).stalled.take();
            waiting.into_iter().flatten().for_each(Waker::wake);
        }
    }
}
