//! Runs a whole job on one thread, under faults that a seed chooses.

mod faults;
mod outcome;
mod process;
mod scenario;
mod sink;
mod store;
mod trial;

use std::fmt;
use std::ops::Range;

pub use faults::Fault;
pub use outcome::{Run, SimulationError};
pub use scenario::Scenario;
pub use sink::SimulatedSink;

use crate::job::Job;
use trial::Trial;

const DEFAULT_SEEDS: u64 = 100;

/// Checks that a job's output is the same with and without faults.
///
/// It runs the shipped tasks, lanes and coordinator, with a manual clock and a store in memory. A seed
/// chooses how their turns interleave, and which [`Fault`]s strike when. The same seed gives the same
/// run, in any process, as long as the job starts no thread and reads no clock of its own.
///
/// The job's sources must replay and end, and its results must not depend on timing. Its own settings
/// for checkpoints, restarts and the clock are replaced.
///
/// ```
/// use postroom::testing::Simulation;
/// use postroom::{EventTime, IterSource, Job, Route, Stream};
///
/// Simulation::new(|scenario| {
///     let (mut job, sink) = (Job::new("squares"), scenario.sink());
///     let numbers = job.exchange("read", "square", Route::round_robin());
///     job.tasks("read", 1, move |task| {
///         let source = IterSource::new(0..100_u32);
///         Ok(Stream::from_source(source, EventTime::given()).send_to(task.output(numbers)))
///     });
///     job.tasks("square", scenario.tasks(), move |task| {
///         Ok(task.input(numbers).map(|n| n * n).sink("out", sink.clone()))
///     });
///     job
/// })
/// .seeds(0..10)
/// .check()?;
/// # Ok::<(), postroom::testing::SimulationError>(())
/// ```
#[must_use = "a simulation does nothing until it is checked"]
#[derive(derive_more::Debug)]
#[debug("Simulation({seeds:?}, {faults:?})")]
pub struct Simulation<'a, T> {
    build: Build<'a, T>,
    seeds: Range<u64>,
    faults: Vec<Fault>,
}

type Build<'a, T> = Box<dyn Fn(&Scenario<T>) -> Job + 'a>;

impl<'a, T: Ord + fmt::Debug> Simulation<'a, T> {
    /// `build` is called each time that the job is started, and must end it in the scenario's
    /// [sink](Scenario::sink).
    pub fn new(build: impl Fn(&Scenario<T>) -> Job + 'a) -> Self {
        Self { build: Box::new(build), seeds: 0..DEFAULT_SEEDS, faults: Fault::ALL.to_vec() }
    }

    /// The seeds to try. The default is the first 100. In the environment, `POSTROOM_SEEDS=N` stands for
    /// the first `N` instead, and `POSTROOM_SEED=N` for that one alone.
    pub fn seeds(self, seeds: Range<u64>) -> Self {
        Self { seeds, ..self }
    }

    /// Leaves out one kind of fault.
    pub fn without(mut self, fault: Fault) -> Self {
        self.faults.retain(|it| *it != fault);
        self
    }

    /// Runs the job once with no fault, and then for each seed.
    ///
    /// # Errors
    /// At the first seed with which it commits other records, in whatever order, or fails or hangs.
    /// Also if there is no seed to try.
    pub fn check(&self) -> Result<(), SimulationError> {
        let seeds = match (setting("POSTROOM_SEED")?, setting("POSTROOM_SEEDS")?) {
            (Some(seed), _) => seed..seed.saturating_add(1),
            (None, Some(count)) => 0..count,
            (None, None) => self.seeds.clone(),
        };
        if seeds.is_empty() {
            let problem = format!("there is no seed in {seeds:?} to try; ask for at least one");
            return Err(SimulationError::new(None, problem, Vec::new()));
        }
        let (mut expected, steps) = self.reference()?;
        expected.sort();
        for seed in seeds {
            let Run { mut outputs, story } =
                Trial::new(&*self.build, Some(seed), &self.faults).run(steps)?.0;
            outputs.sort();
            if outputs != expected {
                let problem = difference(&expected, &outputs);
                return Err(SimulationError::new(Some(seed), problem, story));
            }
        }
        Ok(())
    }

    /// Runs the job with one seed.
    ///
    /// # Errors
    /// If it fails for a cause that was not injected, or hangs.
    pub fn run(&self, seed: u64) -> Result<Run<T>, SimulationError> {
        Ok(Trial::new(&*self.build, Some(seed), &self.faults).run(self.reference()?.1)?.0)
    }

    /// The output of a run with no fault, and how many steps it took.
    fn reference(&self) -> Result<(Vec<T>, u64), SimulationError> {
        let (run, steps) = Trial::new(&*self.build, None, &[]).run(trial::LONGEST_REFERENCE)?;
        if run.outputs.is_empty() {
            let problem = "nothing was committed, so there is nothing to compare; end the job in `Scenario::sink`";
            return Err(SimulationError::new(None, problem, run.story));
        }
        Ok((run.outputs, steps))
    }
}

fn setting(name: &str) -> Result<Option<u64>, SimulationError> {
    let Some(text) = std::env::var_os(name) else { return Ok(None) };
    let problem = || format!("{name} is {text:?}; set it to a whole number");
    let number = text.to_str().and_then(|text| text.parse().ok());
    number.map(Some).ok_or_else(|| SimulationError::new(None, problem(), Vec::new()))
}

/// Describes the records that are missing from `found`, and the extra ones. Both lists are sorted.
fn difference<T: Ord + fmt::Debug>(expected: &[T], found: &[T]) -> String {
    let lacking = |all: &[T], others: &[T], how: &str| {
        let mut others = others.iter().peekable();
        let lacking = all.iter().filter(|record| {
            while others.next_if(|other| other < record).is_some() {}
            others.next_if(|other| other == record).is_none()
        });
        let lacking = Vec::from_iter(lacking);
        let (count, first) = (lacking.len(), &lacking[..lacking.len().min(3)]);
        if count == 0 {
            format!("none {how}")
        } else {
            format!("{count} {how}, beginning with {first:?}")
        }
    };
    format!(
        "the output differs from that with no fault: {}; {}",
        lacking(expected, found, "missing"),
        lacking(found, expected, "extra")
    )
}
