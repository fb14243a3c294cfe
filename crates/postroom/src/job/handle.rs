//! How other threads reach a job.

use std::marker::PhantomData;
use std::sync::{Arc, Mutex, MutexGuard};

use postroom_mailbox::{Poster, Reply, ReplyError, Responder, reply};

use super::Event;
use crate::address::{KeyedAddress, OperatorAddress, Scan};
use crate::checkpoint::CheckpointId;
use crate::keyed::KeyedOperator;
use crate::operator::{Context, Operator};
use crate::runtime::{AddressError, TaskError};
use crate::state::{KeyRouter, KeyState};
use crate::status::{JobStatus, Layout, Stall};
use crate::sync::lock;
use crate::task::{Exit, Handle, Outcome, Report, request_checkpoint};
use crate::threads::Threads;

/// What the supervisor shares with the job's handles.
#[derive(Clone, Default)]
pub(super) struct SharedJob {
    /// The job's own figures. Those of its tasks are added when the status is read.
    pub(super) status: JobStatus,
    /// The tasks of the latest run that was built. They may still be restoring.
    pub(super) tasks: Vec<Handle>,
    /// One for each of `tasks`.
    pub(super) layouts: Arc<[Layout]>,
    /// The tasks of the latest run that was started, by group. Only these take calls.
    pub(super) groups: Vec<Vec<Handle>>,
}

/// Reaches a running [`Job`](crate::Job) from any thread. Dropping it leaves the job running.
///
/// Its methods are as on a task's [`Handle`].
#[derive(derive_more::Debug, Clone)]
#[debug("JobHandle({:?})", self.name)]
pub struct JobHandle {
    name: Arc<str>,
    poster: Poster<Event>,
    router: KeyRouter,
    shared: Arc<Mutex<SharedJob>>,
    pub(super) threads: Threads,
    exit: Reply<Exit>,
}

impl JobHandle {
    /// Also returns the responder for [`exit`](Self::exit).
    pub(super) fn new(
        name: &str,
        poster: Poster<Event>,
        router: KeyRouter,
    ) -> (Self, Responder<Exit>) {
        let threads = Threads::default();
        let (on_exit, exit) = threads.reply();
        (Self { name: name.into(), poster, router, shared: Arc::default(), threads, exit }, on_exit)
    }

    pub(super) fn shared(&self) -> MutexGuard<'_, SharedJob> {
        lock(&self.shared)
    }

    /// What the job and each of its tasks are doing. See [`Handle::status`].
    pub fn status(&self) -> JobStatus {
        let SharedJob { status, tasks, layouts, .. } = self.shared().clone();
        let asked = Vec::from_iter(tasks.iter().map(Handle::ask_status));
        let mut tasks = Vec::from_iter(asked.into_iter().map(|read| read()));
        let stall = Stall::trace(&mut tasks, &layouts);
        JobStatus { name: self.name.to_string(), stall, tasks, ..status }
    }

    /// Gives `find` each group's tasks, until one has the operator.
    fn find<A>(
        &self,
        name: &str,
        find: impl Fn(&[Handle]) -> Result<A, AddressError>,
    ) -> Result<A, AddressError> {
        let mut all = Vec::new();
        for group in &self.shared().groups {
            match find(group) {
                Err(AddressError::NoSuchOperator { known, .. }) => all.extend(known),
                found => return found,
            }
        }
        Err(AddressError::NoSuchOperator { name: name.to_owned(), known: all })
    }

    /// The address of an operator in each task that runs it. They are valid until the job restarts.
    ///
    /// # Errors
    /// If no operator has this name and type.
    pub fn operators<O: Operator>(
        &self,
        name: &str,
    ) -> Result<Vec<OperatorAddress<O>>, AddressError> {
        self.find(name, |group| group.iter().map(|task| task.operator(name)).collect())
    }

    /// The address of a keyed operator, whose calls go to the task that owns their key.
    ///
    /// # Errors
    /// If no keyed operator has this name and type.
    pub fn keyed<O: KeyedOperator>(&self, name: &str) -> Result<JobKeyedAddress<O>, AddressError> {
        self.find(name, |group| group[0].keyed::<O>(name))?;
        Ok(JobKeyedAddress { job: self.clone(), name: name.into(), operator: PhantomData })
    }

    /// Asks for a checkpoint of all the tasks.
    pub fn checkpoint(&self) -> Reply<CheckpointId> {
        self.request(None)
    }

    /// Asks for a [savepoint](Handle::savepoint) of all the tasks.
    pub fn savepoint(&self, name: &str) -> Reply<CheckpointId> {
        self.request(Some(name))
    }

    fn request(&self, savepoint: Option<&str>) -> Reply<CheckpointId> {
        let post = |name, requester| self.post(Event::Checkpoint(name, requester));
        request_checkpoint(savepoint, self.threads.reply(), post)
    }

    /// Ends the job's input for good. What is on its way between tasks is run first.
    pub fn finish(&self) {
        self.post(Event::Stop(Outcome::Finished));
    }

    /// Stops the job so that it can be continued, with any number of tasks.
    pub fn suspend(&self) {
        self.post(Event::Stop(Outcome::Suspended));
    }

    /// Stops every task at once, even while it restores. The last checkpoint stands.
    pub fn cancel(&self) {
        self.post(Event::Stop(Outcome::Cancelled));
    }

    fn post(&self, event: Event) {
        drop(self.poster.post(event));
    }

    /// Blocks until every task has ended and the checkpoint store is unlocked. The report sums theirs.
    ///
    /// # Errors
    /// The first failure of the last run, or if it still runs and this is one of its own threads.
    pub fn join(&self) -> Result<Report, TaskError> {
        self.exit().wait().map_err(|error| TaskError::new(&self.name, None, error))?
    }

    /// What [`join`](Self::join) returns, to await or to wait for with a timeout.
    pub fn exit(&self) -> Reply<Result<Report, TaskError>> {
        self.exit.clone()
    }
}

/// Like a [`KeyedAddress`], for all the tasks that run an operator, in every run of their job. Calls
/// fail while the job restarts.
#[derive(derive_more::Debug)]
#[debug("JobKeyedAddress({:?})", self.name)]
pub struct JobKeyedAddress<O> {
    job: JobHandle,
    name: Arc<str>,
    operator: PhantomData<fn() -> O>,
}

impl<O: KeyedOperator<Key: Send>> JobKeyedAddress<O> {
    /// See [`KeyedAddress::call`].
    pub fn call<R: Send + 'static>(
        &self,
        key: O::Key,
        request: impl FnOnce(&mut O, &mut KeyState<'_, O::Key, O::State>, &mut Context<'_, O::Out>) -> R
        + Send
        + 'static,
    ) -> Reply<R> {
        self.ask(key, |owner, key| owner.call(key, request))
    }

    /// See [`KeyedAddress::query`].
    pub fn query<R: Send + 'static>(
        &self,
        key: O::Key,
        read: impl FnOnce(Option<&O::State>) -> R + Send + 'static,
    ) -> Reply<R> {
        self.ask(key, |owner, key| owner.query(key, read))
    }

    /// See [`KeyedAddress::scan`]. It goes through the tasks in turn, and a restart ends it with an error.
    pub fn scan<R: Send + 'static>(
        &self,
        read: impl Fn(&O::Key, &O::State) -> R + Send + Sync + 'static,
    ) -> Scan<O::Key, R> {
        let tasks = self
            .job
            .find(&self.name, |group| group.iter().map(|it| it.keyed::<O>(&self.name)).collect());
        KeyedAddress::scan_all(tasks.map_err(|error| ReplyError::Refused(error.to_string())), read)
    }

    fn ask<R>(
        &self,
        key: O::Key,
        ask: impl FnOnce(KeyedAddress<O>, O::Key) -> Reply<R>,
    ) -> Reply<R> {
        // A key that cannot be routed has no state in any task.
        let owner = |tasks| self.job.router.clone().task_of(&key, tasks).unwrap_or(0);
        match self.job.find(&self.name, |group| group[owner(group.len())].keyed(&self.name)) {
            Ok(owner) => ask(owner, key),
            Err(error) => {
                let (responder, reply) = reply();
                responder.fail(ReplyError::Refused(error.to_string()));
                reply
            }
        }
    }
}

impl<O> Clone for JobKeyedAddress<O> {
    fn clone(&self) -> Self {
        Self { job: self.job.clone(), name: Arc::clone(&self.name), operator: PhantomData }
    }
}
