//! How other threads reach a job.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use postroom_mailbox::{Poster, Reply};

use super::Event;
use crate::checkpoint::CheckpointId;
use crate::operator::{
    AddressError, KeyedAddress, KeyedOperator, Operator, OperatorAddress, TaskError,
};
use crate::state::KeyRouter;
use crate::task::{Exit, Handle, Outcome, Report, request_checkpoint};

/// Reaches a running [`Job`](crate::Job) from any thread. Dropping it leaves the job running.
///
/// Its methods are as on a task's [`Handle`]. An address holds until the job restarts, and its calls
/// fail from then on, so ask for one each time.
#[derive(Clone)]
pub struct JobHandle {
    pub(super) name: Arc<str>,
    poster: Poster<Event>,
    router: KeyRouter,
    /// Those of the latest run, by group.
    tasks: Arc<Mutex<Vec<Vec<Handle>>>>,
    exit: Reply<Exit>,
}

impl JobHandle {
    pub(super) fn new(
        name: &str,
        poster: Poster<Event>,
        router: KeyRouter,
        exit: Reply<Exit>,
    ) -> Self {
        Self { name: name.into(), poster, router, tasks: Arc::default(), exit }
    }

    fn tasks(&self) -> MutexGuard<'_, Vec<Vec<Handle>>> {
        self.tasks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn set_tasks<'a>(&self, tasks: impl Iterator<Item = (usize, &'a Handle)>) {
        let tasks = Vec::from_iter(tasks);
        let handles = |group: &[(_, &Handle)]| group.iter().map(|it| it.1.clone()).collect();
        *self.tasks() = tasks.chunk_by(|a, b| a.0 == b.0).map(handles).collect();
    }

    /// Gives `find` each group's tasks, until one has the operator.
    fn find<A>(
        &self,
        name: &str,
        find: impl Fn(&[Handle]) -> Result<A, AddressError>,
    ) -> Result<A, AddressError> {
        let mut all = Vec::new();
        for group in self.tasks().iter() {
            match find(group) {
                Err(AddressError::NoSuchOperator { known, .. }) => all.extend(known),
                found => return found,
            }
        }
        Err(AddressError::NoSuchOperator { name: name.to_owned(), known: all })
    }

    /// The address of an operator in each task that runs it.
    ///
    /// # Errors
    /// If no operator has this name and type.
    pub fn operators<O: Operator>(
        &self,
        name: &str,
    ) -> Result<Vec<OperatorAddress<O>>, AddressError> {
        self.find(name, |group| group.iter().map(|task| task.operator(name)).collect())
    }

    /// The address of a keyed operator in the task that owns `key`.
    ///
    /// # Errors
    /// If no keyed operator has this name and type.
    pub fn keyed<O: KeyedOperator>(
        &self,
        name: &str,
        key: &O::Key,
    ) -> Result<KeyedAddress<O>, AddressError> {
        // A key that cannot be routed has no state in any task.
        let owner = |tasks| self.router.clone().task_of(key, tasks).unwrap_or(0);
        self.find(name, |group| group[owner(group.len())].keyed(name))
    }

    /// Asks for a checkpoint of all the tasks.
    pub fn checkpoint(&self) -> Reply<CheckpointId> {
        request_checkpoint(None, None, |name, it| self.post(Event::Checkpoint(name, it)))
    }

    /// Asks for a [savepoint](Handle::savepoint) of all the tasks.
    pub fn savepoint(&self, name: &str) -> Reply<CheckpointId> {
        request_checkpoint(Some(name), None, |name, it| self.post(Event::Checkpoint(name, it)))
    }

    /// Ends the job's input for good. What is on its way between tasks is run first.
    pub fn finish(&self) {
        self.post(Event::Stop(Outcome::Finished));
    }

    /// Stops the job so that it can be continued, with any number of tasks.
    pub fn suspend(&self) {
        self.post(Event::Stop(Outcome::Suspended));
    }

    /// Stops every task at once. The last checkpoint stands.
    pub fn cancel(&self) {
        self.post(Event::Stop(Outcome::Cancelled));
    }

    fn post(&self, event: Event) {
        drop(self.poster.post(event));
    }

    /// Blocks until every task has ended and the checkpoint store is unlocked. The report sums theirs.
    ///
    /// # Errors
    /// The first failure of the last run.
    pub fn join(&self) -> Result<Report, TaskError> {
        self.exit().wait().map_err(|error| TaskError::new(&self.name, None, error))?
    }

    /// What [`join`](Self::join) returns, to await or to wait for with a timeout.
    pub fn exit(&self) -> Reply<Result<Report, TaskError>> {
        self.exit.clone()
    }
}

impl fmt::Debug for JobHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobHandle").field("job", &self.name).finish_non_exhaustive()
    }
}
