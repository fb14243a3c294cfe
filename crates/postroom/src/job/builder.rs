//! Describes a job.

use std::convert::Infallible;
use std::fmt;
use std::marker::PhantomData;
use std::num::NonZeroU16;
use std::sync::Arc;

use postroom_mailbox::{BoxError, Clock};

use super::graph::{Group, JobGraph};
use super::{Restarts, Wiring};
use crate::chain::Chain;
use crate::checkpoint::Checkpoints;
use crate::exchange::{Exchange, Route};
use crate::state::{Budget, KeyRouter, StateMemory};
use crate::status::Timeline;
use crate::stream::Pipeline;

/// Groups of tasks, each task on a thread of its own, that send each other records and are
/// checkpointed together.
///
/// The first failure stops them all. A checkpoint can be restored with other numbers of tasks, and
/// that of a single task by a job with the same operators.
///
/// ```
/// use std::time::Duration;
/// use postroom::{EventTime, IterSource, Job, Route, Stream, Timestamp, Tumbling};
///
/// let mut job = Job::new("sums");
/// let numbers = job.exchange("read", "sum", Route::by_key(|n: &i64| n % 10));
/// job.tasks("read", 1, move |task| {
///     let time = EventTime::of(|n: &i64| Timestamp::from_millis(*n));
///     Ok(Stream::from_source(IterSource::new(0..2000), time).send_to(task.output(numbers)))
/// });
/// job.tasks("sum", 4, move |task| {
///     let windows = task.input(numbers).key_by(|n| n % 10).window(Tumbling::of(Duration::from_secs(1)));
///     Ok(windows.reduce("sums", |a, b| a + b).for_each("print", |sum| Ok(println!("{sum:?}"))))
/// });
/// assert_eq!(job.run()?.records(), 2000);
/// # Ok::<(), postroom::TaskError>(())
/// ```
#[must_use = "a job does nothing until it is run"]
pub struct Job {
    pub(super) name: String,
    pub(super) graph: JobGraph,
    pub(crate) checkpoints: Option<Checkpoints>,
    pub(crate) restarts: Option<Restarts>,
    pub(super) clock: Clock,
    pub(super) budget: Option<Arc<Budget>>,
    pub(super) timeline: Option<Timeline>,
}

impl Job {
    /// A job with no tasks yet, to be wired by hand. For one chain on several threads, see [`parallel`](Self::parallel).
    pub fn new(name: impl Into<String>) -> Self {
        let (name, graph) = (name.into(), JobGraph::default());
        Self {
            name,
            graph,
            checkpoints: None,
            restarts: None,
            clock: Clock::system(),
            budget: None,
            timeline: None,
        }
    }

    /// Adds a way for records to get from the [tasks](Self::tasks) named `from` to those named `to`.
    pub fn exchange<T: Send + 'static>(
        &mut self,
        from: &str,
        to: &str,
        route: Route<T>,
    ) -> Exchange<T> {
        Exchange { index: self.graph.add_edge([from, to], route), record: PhantomData }
    }

    /// Adds a group of `count` alike tasks. `build` is called on each one's thread, and again at each
    /// restart. The names of operators and sources must differ from those of the other groups.
    ///
    /// A source in a group of several must read only its own [share](Wiring::share) of the input. The
    /// job fails if neither `build` nor the source has asked for that.
    pub fn tasks<C: Chain<Infallible, In = Infallible>>(
        &mut self,
        name: &str,
        count: usize,
        build: impl Fn(&mut Wiring) -> Result<Pipeline<C>, BoxError> + Send + Sync + 'static,
    ) -> &mut Self {
        let build = Arc::new(move |wiring: &mut Wiring| {
            let pipeline = build(wiring)?.boxed();
            wiring.check(&pipeline.plan.names())?;
            Ok(vec![(wiring.seat.clone(), pipeline)])
        });
        self.graph.groups.push(Group { name: name.to_owned(), count, build });
        self
    }

    /// Has the job take durable checkpoints, and start from one.
    pub fn checkpoints(&mut self, checkpoints: Checkpoints) -> &mut Self {
        self.checkpoints = Some(checkpoints);
        self
    }

    /// See [`Pipeline::suspend_at_end`]. It holds for every task.
    pub fn suspend_at_end(&mut self) -> &mut Self {
        self.graph.suspends_at_end = true;
        self
    }

    /// Has the job start again from its last checkpoint when it fails. It does not if it never ran, or
    /// has been asked to stop.
    pub fn restarts(&mut self, restarts: Restarts) -> &mut Self {
        self.restarts = Some(restarts);
        self
    }

    /// See [`Pipeline::key_groups`]. It holds for every task, whatever their pipelines say.
    pub fn key_groups(&mut self, groups: NonZeroU16) -> &mut Self {
        self.graph.router = KeyRouter::new(groups);
        self
    }

    /// See [`Pipeline::state_memory`]. All of its tasks share it, whatever their pipelines say.
    pub fn state_memory(&mut self, memory: impl Into<StateMemory>) -> &mut Self {
        self.budget = Some(Budget::new(memory.into()));
        self
    }

    /// See [`Pipeline::clock`]. It holds for every task, whatever their pipelines say.
    pub fn clock(&mut self, clock: Clock) -> &mut Self {
        self.clock = clock;
        self
    }

    /// Has every task draw what it runs on a timeline.
    pub fn timeline(&mut self, timeline: &Timeline) -> &mut Self {
        self.timeline = Some(timeline.clone());
        self
    }

    /// Makes no lane longer than this, so that a simulation meets backpressure.
    pub(crate) fn limit_lanes(&mut self, capacity: usize) {
        self.graph.longest_lane = Some(capacity);
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let groups = self.graph.groups.iter().map(|group| (&group.name, group.count));
        f.debug_struct("Job")
            .field("name", &self.name)
            .field("tasks", &Vec::from_iter(groups))
            .finish_non_exhaustive()
    }
}
